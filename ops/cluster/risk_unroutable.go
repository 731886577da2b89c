package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// namedUnroutable is how many vhosts get a risk of their own for their unroutable messages.
const namedUnroutable = 8

func unroutableRisks(s *Snapshot) (risks []Risk) {
	var losing, unheard []Unroutable
	for _, u := range s.Unroutable {
		if rest, unexpected := u.Unexpected(); unexpected {
			losing = append(losing, rest)
		} else {
			unheard = append(unheard, u)
		}
	}
	slices.SortStableFunc(losing, func(a, b Unroutable) int { return cmp.Compare(b.Rate(), a.Rate()) })
	for i, u := range losing {
		if i == namedUnroutable {
			risk := u.risk(s)
			risk.Summary = fmt.Sprintf("Messages reach no queue in %s: %s", text.Count(len(losing)-i, "more vhost"),
				text.List(slice.Map(losing[i:], func(u Unroutable) string { return u.Vhost }), 3))
			risk.Remedy = "`warren exchanges` shows which exchanges lose them."
			risks = append(risks, risk)
			break
		}
		risks = append(risks, u.risk(s))
	}
	if len(unheard) > 0 {
		risks = append(risks, unheardRisk(unheard))
	}
	return risks
}

func (u Unroutable) risk(s *Snapshot) Risk {
	risk := Risk{
		Kind: "unroutable", Severity: Warning, Headline: "unroutable messages",
		Summary: fmt.Sprintf("%s: %s", u.Vhost, messagesASecond(u.Rate(), "reaches", "reach")+" no queue"),
		Subject: Subject{Kind: "vhost", Name: u.Vhost},
	}
	advice := "The figures do not show through which exchange; compare in and out in `warren exchanges`."
	if len(u.Exchanges) > 0 {
		leak := u.Exchanges[0]
		risk.Subject = Subject{Kind: "exchange", Vhost: u.Vhost, Name: cmp.Or(leak.Exchange, DefaultExchange)}
		risk.Summary += ", likely at " + cmp.Or(leak.Exchange, ExchangeWords("")) // short, for 80 columns
		if more := len(u.Exchanges) - 1; more > 0 {
			risk.Summary += " and " + text.Count(more, "other")
		}
		advice = leak.Advice()
	}
	risk.Remedy = u.Fate() + " " + advice
	if u.MayBeReplies(s.Overview.Version) {
		risk.Severity, risk.Remedy = Notice, RepliesNote+" If not: "+text.LowerFirst(risk.Remedy)
	}
	return risk
}

// RepliesNote is what to say where MayBeReplies.
const RepliesNote = "They look like answers by direct reply-to, which arrive, and which this release counts as dropped."

// unheardRisk is one for all the vhosts, since an application that does this does it in each.
func unheardRisk(unheard []Unroutable) Risk {
	first, rate := unheard[0], 0.0
	for _, u := range unheard {
		rate += u.Rate()
	}
	leak := first.Exchanges[0]
	where := text.List(slice.Map(unheard, func(u Unroutable) string { return u.Vhost }), 2)
	return Risk{
		Kind: "unroutable", Severity: Notice, Headline: "unroutable messages", Remedy: leak.Advice(),
		Summary: fmt.Sprintf("%s: %s no queue at %s, as is usual there", where, messagesASecond(rate, "reaches", "reach"),
			ExchangeWords(leak.Exchange)),
		Subject: Subject{Kind: "exchange", Vhost: first.Vhost, Name: cmp.Or(leak.Exchange, DefaultExchange)},
	}
}

func messagesASecond(rate float64, one, many string) string {
	n, unit := int64(rate+0.5), " a second "
	if rate < 0.95 {
		n, unit = max(int64(60*rate+0.5), 1), " a minute "
	}
	return text.Count(n, "message") + unit + text.Agree(n, one, many)
}

// Fate says who sends the messages, and what becomes of them.
func (u Unroutable) Fate() string {
	fate := "The broker drops them, and the publisher is not told."
	switch {
	case u.Returned > 0 && u.Dropped > 0.05*u.Returned:
		fate = fmt.Sprintf("The broker drops %s, and returns %s to the publisher.",
			text.PerSecond(u.Dropped), text.PerSecond(u.Returned))
	case u.Returned > 0:
		fate = "The broker returns them to the publisher, which may not notice."
	}
	if len(u.Clients) == 0 {
		return fate
	}
	if u.mixed {
		return fmt.Sprintf("%s They, or the broadcasts that have no listener, come from %s.", fate, u.clientNames())
	}
	return fmt.Sprintf("They come from %s. %s", u.clientNames(), fate)
}

func (u Unroutable) clientNames() string {
	var names []string
	for _, c := range u.Clients {
		if !slices.Contains(names, c.String()) {
			names = append(names, c.String())
		}
	}
	return text.List(names, 2)
}

// Advice says why an exchange would lose messages, and what stops that.
func (l Leak) Advice() (advice string) {
	switch {
	case l.Type == DelayedExchange:
		return "A delayed exchange counts each message that it keeps for later as unroutable. Nothing need be lost."
	case l.Expected():
		return "It carries broadcasts, which often have no listener. Nothing needs doing unless one should be listening."
	case l.Exchange == "":
		advice = "Their routing key names no queue: correct the publisher's key, or declare that queue."
	case l.Type == FanoutExchange:
		advice = "No queue is bound to " + l.Exchange + ", directly or through another exchange: bind one."
	case l.Type == HeadersExchange:
		advice = "No binding of " + l.Exchange + " takes their headers to a queue: correct the publisher, or add one."
	default:
		advice = "No binding of " + l.Exchange + " takes their routing key to a queue: correct the key, or add one."
	}
	if len(l.Or) > 0 {
		advice += " The figures would also fit " + text.List(slice.Map(l.Or, ExchangeWords), 3) + "."
	}
	return advice
}
