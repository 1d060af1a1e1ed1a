package cli

import (
	"testing"

	"github.com/google/uuid"
)

func TestBalance(t *testing.T) {
	account := uuid.NewString()
	if cents, err := Balance([]string{"--account", account}, []byte("[{account: "+account+", cents: 7}]")); cents != 7 || err != nil {
		t.Error(cents, err)
	}
}
