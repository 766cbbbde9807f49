package translate

import (
	"iter"
	"reflect"
	"slices"
	"sync"
)

// ErrorCodes yields every error code but 0 in a response, at any depth.
func ErrorCodes(resp any) iter.Seq[int16] {
	if m, ok := resp.(*Metadata); ok {
		return slices.Values(m.codes)
	}
	return func(yield func(int16) bool) {
		fields := reflect.ValueOf(resp).Elem()
		codeFieldsOf(fields.Type()).walk(fields, yield)
	}
}

// HasError reports whether any item of a response, at any depth, has this error code.
func HasError(resp any, code int16) bool {
	for found := range ErrorCodes(resp) {
		if found == code {
			return true
		}
	}
	return false
}

// codeFields are the fields of a struct that are an error code, or a list of
// structs that hold one. They are found once, as a listing has many partitions.
type codeFields []codeField

type codeField struct {
	index int
	items codeFields // nil for a code
}

var codeFieldsByType sync.Map

func codeFieldsOf(t reflect.Type) codeFields {
	if known, ok := codeFieldsByType.Load(t); ok {
		return known.(codeFields)
	}
	var found codeFields
	for i := range t.NumField() {
		field := t.Field(i)
		var items codeFields
		if field.Type.Kind() == reflect.Slice && field.Type.Elem().Kind() == reflect.Struct {
			items = codeFieldsOf(field.Type.Elem())
		}
		if items != nil || field.Name == "ErrorCode" {
			found = append(found, codeField{i, items})
		}
	}
	codeFieldsByType.Store(t, found)
	return found
}

func (c codeFields) walk(fields reflect.Value, yield func(int16) bool) bool {
	for _, field := range c {
		value := fields.Field(field.index)
		if field.items == nil {
			if code := int16(value.Int()); code != 0 && !yield(code) {
				return false
			}
			continue
		}
		for i := range value.Len() {
			if !field.items.walk(value.Index(i), yield) {
				return false
			}
		}
	}
	return true
}
