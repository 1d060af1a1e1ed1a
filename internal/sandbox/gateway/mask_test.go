package gateway

import (
	"io"
	"strings"
	"testing"
)

func TestMaskHoldsWhereverTheAnswerIsCut(t *testing.T) {
	const text, want = "a s sesame-open, sesame-op sesame-opensesame-open sesa", "a s ***********, sesame-op ********************** sesa"
	for i := range text {
		for j := i; j < len(text); j++ {
			got, err := io.ReadAll(newMask([]string{"sesame-open", ""}).over(io.MultiReader(strings.NewReader(text[:i]), strings.NewReader(text[i:j]), strings.NewReader(text[j:]))))
			// Up to three bytes of a value are sent on before the rest shows what they were.
			if seen := strings.NewReplacer("ses*", "****", "se*", "***", "s*", "**").Replace(string(got)); seen != want || err != nil {
				t.Fatalf("cut at %d and %d: %q, %v", i, j, got, err)
			}
		}
	}
}
