// Package cli answers a command line about a ledger.
package cli

import (
	"github.com/google/uuid"
	"github.com/spf13/pflag"

	"example.com/ledger/ledger"
)

// Balance returns the cents of the account that args name.
func Balance(args []string, text []byte) (int, error) {
	var account uuid.UUID
	flags := pflag.NewFlagSet("ledger", pflag.ContinueOnError)
	flags.TextVar(&account, "account", uuid.Nil, "the account to add up")
	if err := flags.Parse(args); err != nil {
		return 0, err
	}
	balances, err := ledger.Balances(text)
	return balances[account], err
}
