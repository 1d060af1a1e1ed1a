package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// maxResult is about the 25,000 tokens that clients let one result have, if it is dense JSON.
const maxResult = 50_000

// encode is for the types of this package and of api, none of which can fail.
func encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes())
}

// fit encodes an answer. If it is too large, its long texts lose their middle and
// its long lists their end, and the fields truncated and cut say so.
func fit(answer any) []byte {
	text := encode(answer)
	if len(text) <= maxResult {
		return text
	}
	var whole any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&whole) // It was just encoded.
	for room := 32 << 10; len(text) > maxResult && room >= 64; room /= 2 {
		// Every stage of a report always has room.
		c := cutter{bytes: room, items: max(4, room/128)}
		short := c.shorten("", whole).(map[string]any)
		slices.Sort(c.cut)
		short["truncated"], short["cut"] = true, slices.Compact(c.cut)
		text = encode(short)
	}
	return text
}

type cutter struct {
	bytes, items int
	cut          []string
}

func (c *cutter) shorten(path string, value any) any {
	switch value := value.(type) {
	case string:
		if len(value) > c.bytes {
			c.cut = append(c.cut, path+": the middle is left out")
			head, tail := value[:c.bytes/2], value[len(value)-c.bytes/2:]
			return strings.ToValidUTF8(head+"\n[cordon: truncated here]\n"+tail, "")
		}
	case []any:
		short := slices.Clone(value[:min(len(value), c.items)])
		if len(short) < len(value) {
			c.cut = append(c.cut, fmt.Sprintf("%s: the first %d of %d", path, len(short), len(value)))
		}
		for i := range short {
			short[i] = c.shorten(path+"[]", short[i])
		}
		return short
	case map[string]any:
		short := map[string]any{}
		for name, field := range value {
			short[name] = c.shorten(strings.TrimPrefix(path+"."+name, "."), field)
		}
		return short
	}
	return value
}
