package api

import (
	"encoding/json"
	"reflect"
	"strings"
)

// WithLists rewrites the JSON of a CreateCheck so that a lone string stands for a
// list of one, as it does in a settings file. Any other request is left as it is.
func WithLists(request reflect.Type, text []byte) []byte {
	if request.Kind() == reflect.Pointer {
		request = request.Elem()
	}
	var fields map[string]json.RawMessage
	if request != reflect.TypeFor[CreateCheck]() || json.Unmarshal(text, &fields) != nil {
		return text
	}
	changed := false
	for _, field := range reflect.VisibleFields(request) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if value := fields[name]; field.Type == reflect.TypeFor[[]string]() && len(value) > 0 && value[0] == '"' {
			fields[name], changed = json.RawMessage("["+string(value)+"]"), true
		}
	}
	if changed {
		text, _ = json.Marshal(fields) // It was JSON a moment ago.
	}
	return text
}
