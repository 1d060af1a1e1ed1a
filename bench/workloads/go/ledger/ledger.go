// Package ledger adds up payments.
package ledger

import (
	"github.com/google/uuid"
	"go.yaml.in/yaml/v4"
)

// Balances reads a YAML list of payments, and returns the cents of each account.
func Balances(text []byte) (map[uuid.UUID]int, error) {
	var payments []struct {
		Account uuid.UUID
		Cents   int
	}
	if err := yaml.Unmarshal(text, &payments); err != nil {
		return nil, err
	}
	balances := map[uuid.UUID]int{}
	for _, p := range payments {
		balances[p.Account] += p.Cents
	}
	return balances, nil
}
