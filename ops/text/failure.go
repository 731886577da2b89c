package text

import (
	"errors"
	"fmt"
)

// Failure is a whole sentence for the operator, of a kind that errors.Is can tell without its words being shown.
type Failure struct{ sentence, kind error }

// Fail words a Failure, as fmt.Errorf does. The kind may be nil.
func Fail(kind error, format string, args ...any) error {
	return Failure{fmt.Errorf(format, args...), kind}
}

func (f Failure) Error() string        { return f.sentence.Error() }
func (f Failure) Is(target error) bool { return errors.Is(f.kind, target) }
func (f Failure) Unwrap() error        { return f.sentence }
