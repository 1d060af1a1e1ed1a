package report

import "reflect"

// MapStrings replaces every string within the value that pointer points to. It
// walks by reflection so that no field, present or future, can be forgotten.
func MapStrings(pointer any, replace func(string) string) {
	mapStrings(reflect.ValueOf(pointer), replace)
}

func mapStrings(v reflect.Value, replace func(string) string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(replace(v.String()))
	case reflect.Pointer:
		mapStrings(v.Elem(), replace)
	case reflect.Slice:
		for i := range v.Len() {
			mapStrings(v.Index(i), replace)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			mapStrings(v.Field(i), replace)
		}
	case reflect.Map, reflect.Interface, reflect.Array:
		panic("report: MapStrings cannot walk a " + v.Type().String())
	default:
	}
}
