package wire

import "reflect"

// Weight estimates how many bytes v takes as JSON. It does not read text, so for
// a large value it costs far less than encoding does.
func Weight(v any) int { return weigh(reflect.ValueOf(v)) }

func weigh(v reflect.Value) (n int) {
	const punctuation = 4
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer, reflect.Interface:
		return weigh(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				n += weigh(field)
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return v.Len()
		}
		for i := range v.Len() {
			n += punctuation + weigh(v.Index(i))
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			n += punctuation + weigh(entries.Key()) + weigh(entries.Value())
		}
	}
	return n
}
