package settings

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// An Option is a field of T, as its tags declare it:
//
//	json     its name in a request and in the file; with dashes, its flag; in capitals, its variable
//	doc      its help, for the flag and the API alike
//	arg      what the help calls its value
//	parse    the Parser that each text must pass
//	split    a separator by which one text may hold several
//	preset   its value when nobody chooses
//	minimum  and maximum bound a number, and least a size
//	scope    "check" if no job can have its own
//	trust    "needed" if it opens a way out, so that only a trusted repository's file may set it
//	flag     "-" if it is no flag, and so no option
type Option[T any] struct {
	Name, Doc, Arg, Preset string
	// Many says that each value adds to the others.
	Many       bool
	WholeCheck bool
	NeedsTrust bool
	// Set parses a value into the field.
	Set func(into *T, value string) error

	index []int
}

// A Parser returns a text in its normal spelling, or says what is wrong with it.
type Parser func(string) (string, error)

// OptionsOf lists the options of a struct, and of those that it embeds. more adds to this package's parsers.
func OptionsOf[T any](more map[string]Parser) (all []Option[T]) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		tag, kind := field.Tag, field.Type.Kind()
		name, _, _ := strings.Cut(tag.Get("json"), ",")
		if field.Anonymous || name == "-" || tag.Get("flag") == "-" {
			continue
		}
		parse, known := more[tag.Get("parse")]
		if !known {
			parse = parsers[tag.Get("parse")]
		}
		all = append(all, Option[T]{
			Name: name, Doc: tag.Get("doc"), Arg: tag.Get("arg"), Preset: tag.Get("preset"), index: field.Index,
			Many: kind == reflect.Slice || kind == reflect.Map, WholeCheck: tag.Get("scope") == "check", NeedsTrust: tag.Get("trust") != "",
			Set: func(into *T, value string) error {
				return setField(reflect.ValueOf(into).Elem().FieldByIndex(field.Index).Addr().Interface(), tag, parse, value)
			},
		})
	}
	return all
}

func setField(field any, tag reflect.StructTag, parse Parser, value string) (err error) {
	switch field := field.(type) {
	case *string:
		*field, err = parse(value)
	case **string:
		*field = new(string)
		**field, err = parse(value)
	case *bool:
		*field, err = boolean(value)
	case **bool:
		*field = new(bool)
		**field, err = boolean(value)
	case *int:
		least, _ := strconv.Atoi(tag.Get("minimum"))
		most, _ := strconv.Atoi(tag.Get("maximum"))
		*field, err = count(value, least, most)
	case *MiB:
		*field, err = size(value, tag.Get("least"))
	case *Duration:
		err = field.UnmarshalText([]byte(value))
	case *map[string]string:
		err = setVariable(field, value)
	case *[]string:
		entries := []string{value}
		if separator := tag.Get("split"); separator != "" {
			entries = strings.Split(value, separator)
		}
		for _, entry := range entries {
			entry, bad := parse(entry)
			*field, err = append(*field, entry), cmp.Or(err, bad)
		}
	default:
		panic(fmt.Sprintf("no option can be a %T", field))
	}
	return err
}

// Reparse holds a field that came by some other way than Set, such as JSON, to Set's rules.
func (o Option[T]) Reparse(in *T) error {
	field := reflect.ValueOf(in).Elem().FieldByIndex(o.index)
	if field.IsZero() {
		return nil
	}
	var values []string
	switch given := reflect.Indirect(field).Interface().(type) {
	case []string:
		values = given
	case map[string]string:
		for _, name := range slices.Sorted(maps.Keys(given)) {
			if !variableName.MatchString(name) {
				return errVariable
			}
			values = append(values, name+"="+given[name])
		}
	default:
		values = []string{fmt.Sprint(given)}
	}
	field.SetZero()
	for _, value := range values {
		if err := o.Set(in, value); err != nil {
			return err
		}
	}
	return nil
}
