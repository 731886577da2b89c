package inspect

import "strings"

// task is a Celery task.
type task struct {
	name, id string
	// args and kwargs are missing where the body cannot be read.
	args, kwargs rawJSON
	// argsRepr and kwargsRepr are Python's own rendering, which protocol 2 has also beside a pickle.
	argsRepr, kwargsRepr string
}

// taskOf takes the headers and the JSON of the body as they may be shown.
func taskOf(headers map[string]any, document rawJSON) (task, bool) {
	if name := textOf(headers["task"]); name != "" && headers["id"] != nil {
		return task{
			name: name, id: textOf(headers["id"]), args: document.item(0), kwargs: document.item(1),
			argsRepr: textOf(headers["argsrepr"]), kwargsRepr: textOf(headers["kwargsrepr"]),
		}, true
	}
	if !strings.Contains(string(document), `"kwargs"`) {
		return task{}, false
	}
	t := task{
		name: document.field("task").text(), id: document.field("id").text(),
		args: document.field("args"), kwargs: document.field("kwargs"),
	}
	return t, t.name != "" && t.id != ""
}

// call is such as `tasks.add(2, 3, round=true)`, in about so many bytes at most.
func (t task) call(limit int) string {
	if t.args == "" {
		return shorten(strings.TrimSpace(t.name+" "+t.argsRepr+" "+t.kwargsRepr), limit)
	}
	var arguments []string
	for _, part := range []rawJSON{t.args, t.kwargs} {
		s := scanner{json: prefix(string(part), 2*limit)}
		opening := s.next()
		if nesting(opening) == 0 && opening != "null" && opening != "" { // masked as a whole
			arguments = append(arguments, opening)
		}
		for s.more() {
			name := ""
			if opening == "{" {
				name = unquote(s.next()) + "="
			}
			arguments = append(arguments, name+oneLine(s.skip()))
		}
	}
	return shorten(t.name+"("+strings.Join(arguments, ", ")+")", limit)
}
