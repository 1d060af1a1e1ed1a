package ledger

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
)

func TestBalances(t *testing.T) {
	account := uuid.New()
	got, err := Balances(fmt.Appendf(nil, "[{account: %s, cents: 5}, {account: %[1]s, cents: -2}]", account))
	if diff := cmp.Diff(map[uuid.UUID]int{account: 3}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestBadAccount(t *testing.T) {
	if _, err := Balances([]byte("[{account: mine}]")); err == nil {
		t.Error("took an account that is no UUID")
	}
}
