package testwall

import (
	"fmt"
	"reflect"
)

// Values gives fields their values by name, wherever they are in a request. A
// value suits a pointer to it and a list of it too. nil leaves the field as it is.
type Values map[string]any

// emptyList is a list with nothing in it, as opposed to a null one.
type emptyList struct{}

// Fill gives every list in a kmsg message one element. Text and IDs could name a
// topic, so such a field that has no entry is an error: a new API cannot slip past.
func (vs Values) Fill(message any) error { return vs.fill(reflect.ValueOf(message).Elem()) }

func (vs Values) fill(fields reflect.Value) error {
	if defaulted, ok := fields.Addr().Interface().(interface{ Default() }); ok {
		defaulted.Default()
	}
	for field, into := range fields.Fields() {
		if field.Name == "UnknownTags" {
			continue
		}
		value, listed := vs[field.Name]
		switch kind := innermost(field.Type).Kind(); {
		case value == emptyList{}:
			into.Set(reflect.MakeSlice(into.Type(), 0, 0))
		case listed && value == nil:
		case kind == reflect.Struct:
			if err := vs.fill(grow(into)); err != nil {
				return err
			}
		case listed:
			set(into, reflect.ValueOf(value))
		case kind == reflect.String || kind == reflect.Array:
			return fmt.Errorf("testwall has no value for %s.%s; add one to its table", fields.Type().Name(), field.Name)
		}
	}
	return nil
}

func innermost(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}

// grow makes a pointer or a list hold one element, and returns that.
func grow(v reflect.Value) reflect.Value {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return v.Elem()
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		return v.Index(0)
	}
	return v
}

func set(into, value reflect.Value) {
	if value.Kind() != reflect.Slice {
		into = grow(into)
	}
	into.Set(value.Convert(into.Type()))
}
