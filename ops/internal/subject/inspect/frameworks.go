package inspect

import (
	"cmp"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// frameworks read what each leaves on a message in its error queue. Those that reject a message, as Brighter,
// Dramatiq and Celery do, leave it to the broker's x-death.
var frameworks = []struct {
	name string
	read func(envelope) (failure, bool)
}{
	{"EasyNetQ", easyNetQ}, {"MassTransit", massTransit}, {"NServiceBus", nServiceBus}, {"Rebus", rebus},
	{"Wolverine", wolverine}, {"Spring", spring}, {"Symfony Messenger", symfony}, {"Watermill", watermill},
}

const (
	symfonyError   = `X-Message-Stamp-Symfony\Component\Messenger\Stamp\ErrorDetailsStamp`
	symfonyRetries = `X-Message-Stamp-Symfony\Component\Messenger\Stamp\RedeliveryStamp`
)

// quotesBody tells the headers of free text in which frameworks repeat a body, or parts of it.
func quotesBody(header string) bool {
	switch header {
	case "argsrepr", "kwargsrepr", "MT-Fault-Message", "MT-Fault-StackTrace", "rbs2-error-details", "exception-message",
		"exception-stack", "x-exception-message", "x-exception-stacktrace", "reason_poisoned", symfonyError, symfonyRetries:
		return true
	}
	return strings.HasPrefix(header, "NServiceBus.ExceptionInfo.") && !strings.HasSuffix(header, "ExceptionType")
}

type envelope struct{ *amqp.Message }

func (e envelope) header(name string) string { return textOf(e.Headers[name]) }

func faultOf(m *amqp.Message) (failure, bool) {
	for _, framework := range frameworks {
		if f, found := framework.read(envelope{m}); found {
			f.By, f.Reason = framework.name, cmp.Or(f.Reason, reasonFault)
			f.Exception, f.Message = firstLine(f.Exception), firstLine(f.Message)
			return f, true
		}
	}
	return failure{}, false
}

func firstLine(s string) string {
	const longest = 500
	line, _, _ := strings.Cut(strings.TrimSpace(prefix(s, longest)), "\n")
	return strings.TrimSpace(line)
}

func massTransit(e envelope) (failure, bool) {
	// It sends to the exchange of the queue that it puts the message in, and a skipped message gets no address.
	if e.header("MT-Reason") == "dead-letter" {
		return failure{Origin: stem(e.From.Exchange, "_skipped"), Reason: reasonSkipped}, true
	}
	address := e.header("MT-Fault-InputAddress")
	if address == "" && e.header("MT-Reason") != "fault" {
		return failure{}, false
	}
	f := failure{
		Origin: stem(e.From.Exchange, "_error"), Exception: e.header("MT-Fault-ExceptionType"),
		Message: e.header("MT-Fault-Message"),
	}
	f.At, _ = time.Parse(time.RFC3339Nano, e.header("MT-Fault-Timestamp"))
	if u, err := url.Parse(address); address != "" {
		if f.Origin = ""; err == nil && (strings.HasPrefix(u.Scheme, "rabbitmq") || strings.HasPrefix(u.Scheme, "amqp")) {
			f.Origin = cmp.Or(u.Query().Get("queue"), u.Path[strings.LastIndexByte(u.Path, '/')+1:]) // after the vhost
		}
	}
	return f, true
}

// stem is "" for a name without the suffix.
func stem(name, suffix string) string {
	if before, found := strings.CutSuffix(name, suffix); found {
		return before
	}
	return ""
}

func nServiceBus(e envelope) (failure, bool) {
	f := failure{
		Origin: e.header("NServiceBus.FailedQ"), Exception: e.header("NServiceBus.ExceptionInfo.ExceptionType"),
		Message: e.header("NServiceBus.ExceptionInfo.Message"),
	}
	const seconds = "2006-01-02 15:04:05" // microseconds follow, after a colon
	if at := e.header("NServiceBus.TimeOfFailure"); at != "" {
		f.At, _ = time.Parse(seconds, prefix(at, len(seconds)))
	}
	return f, f.Origin != ""
}

// thrown finds the first "Some.Namespace.SomeException: what it said" of a .NET or Java trace, and causedBy the later.
var (
	thrown   = regexp.MustCompile(`((?:\w+\.)*[\w$+]*(?:Exception|Error))\b(?: \(\w+\))?(?:: ([^\r\n]*)|\r?\n|$)`)
	causedBy = regexp.MustCompile(`^([\w.$]+)(?:: ([^\r\n]*)|\r?\n|$)`)
)

func firstThrown(trace string) (exception, message string) {
	if found := thrown.FindStringSubmatch(prefix(trace, 600)); found != nil {
		return found[1], found[2]
	}
	return "", trace
}

func rebus(e envelope) (failure, bool) {
	f, details := failure{Origin: e.header("rbs2-source-queue")}, e.header("rbs2-error-details")
	if details != "" {
		f.Exception, f.Message = firstThrown(details)
	}
	return f, details != ""
}

func wolverine(e envelope) (failure, bool) {
	if e.header("exception-type") == "" {
		return failure{}, false
	}
	f := failure{Exception: e.header("exception-type"), Message: e.header("exception-message")}
	if at, err := strconv.ParseInt(e.header("failed-at"), 10, 64); err == nil {
		f.At = time.UnixMilli(at)
	}
	if u, err := url.Parse(e.header("original-destination")); err == nil && u.Host == "queue" {
		f.Origin = strings.TrimPrefix(u.Path, "/")
	}
	return f, true
}

// spring reads Spring AMQP's republishing recoverer and Spring Cloud Stream's. They record the exchange and the key,
// and not which of the queues that those lead to failed.
func spring(e envelope) (failure, bool) {
	trace, f := e.header("x-exception-stacktrace"), failure{Message: e.header("x-exception-message")}
	if trace == "" && f.Message == "" {
		return f, false
	}
	root := trace // the outer ones are Spring's own
	if at := strings.LastIndex(trace, "\nCaused by: "); at >= 0 {
		root = trace[at+len("\nCaused by: "):]
	}
	if found := causedBy.FindStringSubmatch(prefix(root, 600)); found != nil {
		f.Exception, f.Message = found[1], cmp.Or(found[2], f.Message)
	}
	exchange, recorded := e.Headers["x-original-exchange"].(string)
	switch key := e.From.Key; {
	case recorded && exchange == "":
		f.Origin = e.header("x-original-routingKey")
	case strings.Contains(trace, "org.springframework.cloud.stream") && strings.HasPrefix(key, exchange+".") &&
		!strings.HasSuffix(key, ".dlq") &&
		(strings.HasSuffix(e.From.Exchange, "DLX") || strings.HasPrefix(e.From.Exchange, cluster.InletPrefix)):
		f.Origin = key // by default it sends to DLX with the queue's name, which is destination.group
	}
	return f, true
}

// symfony names the transport that failed, which is not a queue.
func symfony(e envelope) (failure, bool) {
	stamp := rawJSON(e.header(symfonyError)).item(-1)
	return failure{
		Exception: stamp.field("exceptionClass").text(), Message: stamp.field("exceptionMessage").text(),
	}, e.header(symfonyError) != ""
}

// watermill names the topic, from which each application makes its queues' names in its own way.
func watermill(e envelope) (failure, bool) {
	return failure{Message: e.header("reason_poisoned")}, e.header("reason_poisoned") != ""
}

func isEasyNetQError(m *amqp.Message) bool {
	return strings.HasPrefix(m.Type, "EasyNetQ.SystemMessages.Error")
}

func easyNetQ(e envelope) (failure, bool) {
	if !isEasyNetQError(e.Message) {
		return failure{}, false
	}
	// These fields come first. Its time comes last, and so is not there in the start of a body.
	report := rawJSON(e.Body[:min(len(e.Body), 2048)])
	f := failure{Origin: report.field("Queue").text(), Wrapped: true}
	f.Exception, f.Message = firstThrown(report.field("Exception").text())
	return f, true
}
