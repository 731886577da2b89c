package stopgap

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Form has a field for each key that the queues take, with its present value.
func (r *policyRequest) Form(s *cluster.Snapshot) *command.Form {
	r.target.Vhost = cmp.Or(r.target.Vhost, "/")
	definitions, queues, ok := r.present(s)
	if !ok {
		return nil
	}
	form := &command.Form{Args: command.Args{}, Spec: command.Spec{
		Name: "set-policy", Summary: "Change " + r.subject() + ". To remove a value, clear it.",
	}}
	now := command.Args{}
	for _, k := range keys {
		typed := slices.IndexFunc(r.words, func(word string) bool { return strings.HasPrefix(word, k.name+"=") })
		values := slice.Distinct(slice.Map(definitions, func(d cluster.Table) string { return show(d, k.name) }))
		if typed < 0 && slices.Equal(values, []string{""}) && !r.offers(k, queues, s.Overview.Version) {
			continue
		}
		param := command.Param{Name: k.name, Help: k.help, Common: true}
		if k.choices != nil {
			param.Kind, param.Choices = command.Choice, append([]string{"none"}, k.choices...)
		}
		if len(values) > 1 {
			param.Help = "differs between them; " + k.help
		} else if values[0] != "" {
			now[k.name], form.Args[k.name] = values, values
		}
		if len(queues) == 1 && queues[0].Arguments.Has("x-"+k.name) {
			param.Help = "its argument is " + showArgument(queues[0], k.name)
		}
		if typed >= 0 {
			form.Args[k.name] = []string{strings.TrimPrefix(r.words[typed], k.name+"=")}
		}
		form.Params = append(form.Params, param)
	}
	form.Params = append(form.Params, command.Param{Name: "for", Kind: command.Duration, Common: true, Help: forHelp})
	if r.lasts.Known {
		form.Args["for"] = []string{text.Duration(r.lasts.Value)}
	}
	form.Request = func(answers command.Args) (plan.Request, error) { return r.answered(now, answers) }
	return form
}

// present is what the policy, or that of each queue, says now, and the queues in question.
func (r *policyRequest) present(s *cluster.Snapshot) (definitions []cluster.Table, queues []*cluster.Queue, ok bool) {
	if !s.Has(policyParts...) {
		return nil, nil, false
	}
	if r.ofPolicy() {
		policy := s.FindPolicy(r.policyID())
		return []cluster.Table{definitionOf(policy)}, nil, policy != nil
	}
	policies := s.CompilePolicies()
	for _, id := range r.queues() {
		q, exists := s.Queue(id)
		if !exists {
			return nil, nil, false
		}
		winning := winner(s, q, policies.ForQueue(id, q.Type))
		definitions, queues = append(definitions, definitionOf(winning)), append(queues, q)
	}
	return definitions, queues, true
}

func (r *policyRequest) offers(k key, queues []*cluster.Queue, v cluster.Version) bool {
	if isRetry(k.name) && !v.AtLeast(4, 3, 0) {
		return false
	}
	if r.ofPolicy() {
		return k.operator || !r.operator && k.name != segmentSize
	}
	return !slices.ContainsFunc(queues, func(q *cluster.Queue) bool {
		return slices.Contains(q.Type.UnsupportedKeys(v), k.name) || whyNoEffect(q.Type, k.name, v) != ""
	})
}

// answered is the request for the fields that were changed.
func (r *policyRequest) answered(now, answers command.Args) (plan.Request, error) {
	var words []string
	for _, k := range keys {
		if value := strings.TrimSpace(answers.Text(k.name)); value != now.Text(k.name) {
			words = append(words, k.name+"="+value)
		}
	}
	if words == nil {
		return plan.Request{}, errors.New("nothing is changed yet; change a value")
	}
	_, err := parseSettings(words)
	return r.request(words, answers.Text("for")), err
}
