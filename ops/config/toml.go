package config

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// DecodeTOML fills into from UTF-8 TOML, and refuses settings that it does not have. An error starts
// with the line, and quotes no value, which may be a password. listed says where the settings are listed.
func DecodeTOML(data []byte, into any, listed string) error {
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(into)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("line %d: %q is not a setting; %s", line, strings.Join(unknown.Errors[0].Key(), "."), listed)
	}
	broken, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return err
	}
	line, column := broken.Position()
	lines := bytes.SplitN(data, []byte("\n"), line+1)
	switch problem := strings.TrimPrefix(broken.Error(), "toml: "); {
	case line <= len(lines) && bytes.ContainsAny(lines[line-1], "\u00a0\u2018\u2019\u201c\u201d"):
		return fmt.Errorf("line %d has a no-break space or a curly quote, as word processors insert; retype it", line)
	case strings.Contains(problem, "config.Levels"), strings.Contains(problem, "TOML float"):
		return fmt.Errorf("line %d: write whole numbers there, and a threshold as { warning = 70, critical = 90 }", line)
	case strings.Contains(problem, "cannot decode"), strings.Contains(problem, "pars"),
		strings.Contains(problem, "number"):
		return fmt.Errorf("line %d: that value is of the wrong kind; "+
			"put text in quotes, and write numbers, true and false without", line)
	default:
		return fmt.Errorf("line %d, column %d: %s; correct the TOML there", line, column, problem)
	}
}
