package api

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
)

// Prepare rewrites the JSON of a CreateCheck so that a lone string stands for a list of one, as it
// does in a settings file. It names a size or a time that is wrong, which the decoder would not.
// Any other request is left as it is.
func Prepare(request reflect.Type, text []byte) ([]byte, error) {
	if request.Kind() == reflect.Pointer {
		request = request.Elem()
	}
	var fields map[string]json.RawMessage
	if request != reflect.TypeFor[CreateCheck]() || json.Unmarshal(text, &fields) != nil {
		return text, nil
	}
	for _, field := range reflect.VisibleFields(request) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !strings.HasPrefix(string(fields[name]), `"`) {
			continue
		}
		switch value := reflect.New(field.Type).Interface().(type) {
		case *[]string:
			fields[name] = json.RawMessage("[" + string(fields[name]) + "]")
		case encoding.TextUnmarshaler:
			if err := json.Unmarshal(fields[name], value); err != nil {
				return nil, Errorf(Invalid, "%s: %.300v", name, err)
			}
		}
	}
	return json.Marshal(fields)
}
