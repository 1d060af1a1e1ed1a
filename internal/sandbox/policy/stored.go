package policy

import (
	"encoding/json"
	"net/netip"
)

// storedRules keeps what a Policy cannot say: where presets led, and how far Narrow cut each entry down.
type storedRules struct {
	Public     bool           `json:"public"`
	PublicOnly bool           `json:"public_only,omitempty"`
	Entries    []storedEntry  `json:"entries"`
	Denied     []netip.Prefix `json:"denied,omitempty"`
}

type storedEntry struct {
	Written string `json:"written"`
	Text    string `json:"text"`
	Floor   Class  `json:"floor"`
}

// MarshalJSON implements json.Marshaler.
func (r Rules) MarshalJSON() ([]byte, error) {
	stored := storedRules{Public: r.public, PublicOnly: r.publicOnly, Denied: r.denied}
	for _, e := range r.entries {
		stored.Entries = append(stored.Entries, storedEntry{e.written, e.text, e.floor})
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Rules) UnmarshalJSON(text []byte) error {
	var stored storedRules
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	read := Rules{public: stored.Public, publicOnly: stored.PublicOnly, denied: stored.Denied}
	for _, s := range stored.Entries {
		e, err := parseEntry(s.Text)
		if err != nil {
			return err
		}
		e.written, e.text, e.floor = s.Written, s.Text, max(s.Floor, e.lowest())
		read.entries = append(read.entries, e)
	}
	*r = read
	return nil
}
