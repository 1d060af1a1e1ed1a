package recipe

import (
	"testing"

	"cordon/internal/testbed"
)

func TestExpand(t *testing.T) {
	for word, want := range map[string]string{
		`$A/${A}b`: "1/1b", `'$A'"$A"\$A`: "$A1$A", `${B:-x}${A:-x}${A:+y}${B:+z}`: "x1y", `"a \"b\" \c"`: `a "b" \c`,
		Literal(`$A "'\`): `$A "'\`, `"a`: "a quotation is not closed", `${A:?}`: "of a variable's modifiers, only :- and :+ are supported",
	} {
		got, err := Expand(word, map[string]string{"A": "1"})
		if err != nil {
			got = err.Error()
		}
		testbed.Equal(t, word, got, want)
	}
}
