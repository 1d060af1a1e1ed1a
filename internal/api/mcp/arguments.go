package mcp

import (
	"encoding/json"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"cordon/internal/api"
	"cordon/internal/api/input"
	"cordon/internal/plain"
)

// arguments describes what a tool takes, from the same tags as the OpenAPI document.
type arguments struct {
	types  huma.Registry
	schema *huma.Schema
}

func argumentsOf[I any](withheld []string) arguments {
	a := arguments{types: huma.NewMapRegistry("#/", huma.DefaultSchemaNamer)}
	a.schema = a.types.Schema(reflect.TypeFor[I](), false, "Arguments")
	for _, name := range withheld {
		delete(a.schema.Properties, name)
	}
	if target := a.schema.Properties["target"]; target != nil {
		// The route's own words are about uploads, which are made for the agent.
		target.Description = "owner/repo#N, a pull or merge request's URL, a git URL, or a repository's absolute path."
	}
	a.flatten(a.schema)
	return a
}

// flatten takes out references, formats and lists of types, which some models' APIs refuse.
func (a arguments) flatten(s *huma.Schema) {
	if description := s.Description; s.Ref != "" {
		*s = *a.types.SchemaFromRef(s.Ref)
		s.Description = description
	}
	s.Nullable, s.Format = false, ""
	for _, property := range s.Properties {
		a.flatten(property)
	}
	for _, inner := range []any{s.Items, s.AdditionalProperties} {
		if inner, _ := inner.(*huma.Schema); inner != nil {
			a.flatten(inner)
		}
	}
	s.PrecomputeMessages()
}

// decode names the fields that it finds fault with, but not their values, which may be secret.
func (a arguments) decode(raw json.RawMessage, into any) error {
	if len(raw) == 0 || string(raw) == "null" {
		raw = []byte("{}")
	}
	var fields map[string]any
	if len(raw) > input.MaxBody {
		return api.Errorf(api.TooLarge, "the arguments are larger than %d MiB", input.MaxBody>>20)
	}
	raw, err := api.Prepare(reflect.TypeOf(into), raw)
	if err != nil {
		return err
	} else if json.Unmarshal(raw, &fields) != nil {
		return api.Errorf(api.Invalid, "the arguments must be a JSON object")
	}
	if id, given := fields["sandbox_id"]; given && (fields["id"] == nil || reflect.DeepEqual(fields["id"], id)) {
		fields["id"] = id
		delete(fields, "sandbox_id")
	}
	if err := input.Validate(a.types, a.schema, fields); err != nil {
		return err
	}
	err = json.Unmarshal(raw, into)
	if id, named := fields["id"]; err == nil && named {
		err = json.Unmarshal(encode(map[string]any{"id": id}), into)
	}
	if err != nil {
		return api.Errorf(api.Invalid, "%s", plain.Line(err.Error(), 300))
	}
	return nil
}
