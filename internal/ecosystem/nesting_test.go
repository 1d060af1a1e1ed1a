package ecosystem

import (
	"errors"
	"strings"
	"testing"
)

func TestNestingIsBounded(t *testing.T) {
	deep := func(unit, end string) string {
		return strings.Repeat(unit, MaxNesting+1) + "1" + strings.Repeat(end, MaxNesting+1)
	}
	for text, refused := range map[string]bool{
		"a=" + deep("{a=", "}"): true, "a=" + deep(`["]",`, "]"): true, "a=" + deep(`["""]"""",`, "]"): true, "a=" + deep("[#]\n", "]"): true, deep(`"a".`, "") + "=1": true,
		"a='" + deep("[", "") + "'": false, "#" + deep("[", ""): false, "a=[" + deep("1.5,", "") + "]": false,
	} {
		err := ParseTOML([]byte(text), new(map[string]any))
		if refused != errors.Is(err, ErrTooDeep) || !refused && err != nil {
			t.Errorf("%.30q: %v", text, err)
		}
	}
	for text, refused := range map[string]bool{deep(`["\"]",`, "]"): true, deep("[/*]*/", "]"): true, `"` + deep("[", "") + `" // [`: false} {
		if _, err := ParseJSON([]byte(text)); refused != errors.Is(err, ErrTooDeep) || !refused && err != nil {
			t.Errorf("%.30q: %v", text, err)
		}
	}
}
