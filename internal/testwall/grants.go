package testwall

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// Grants reports whether some item of a response bears a name or a topic ID
// and has no error: not on itself, nor around it, nor on all of its partitions.
func Grants(resp kmsg.Response, name string) bool { return grants(reflect.ValueOf(resp).Elem(), name) }

func grants(v reflect.Value, name string) bool {
	switch v.Kind() {
	case reflect.String:
		return v.String() == name
	case reflect.Array:
		id, ok := v.Interface().(translate.TopicID)
		return ok && string(id[:]) == name
	case reflect.Pointer:
		return !v.IsNil() && grants(v.Elem(), name)
	case reflect.Slice:
		return slices.ContainsFunc(elements(v), func(e reflect.Value) bool { return grants(e, name) })
	case reflect.Struct:
		if failed(v) {
			return false
		}
		for field, value := range v.Fields() {
			if field.IsExported() && grants(value, name) {
				return true
			}
		}
	}
	return false
}

func failed(item reflect.Value) bool {
	if item.Kind() != reflect.Struct {
		return false
	}
	if code := item.FieldByName("ErrorCode"); code.IsValid() && code.Int() != 0 {
		return true
	}
	if code := item.FieldByName("AcknowledgeErrorCode"); code.IsValid() && code.Int() != 0 {
		return true
	}
	partitions := item.FieldByName("Partitions")
	return partitions.IsValid() && partitions.Len() > 0 && !slices.ContainsFunc(elements(partitions), func(p reflect.Value) bool { return !failed(p) })
}

func elements(list reflect.Value) (all []reflect.Value) {
	for _, element := range list.Seq2() {
		all = append(all, element)
	}
	return all
}

func show(message any) string {
	const longest = 1500
	text, _ := json.Marshal(message)
	return string(text[:min(len(text), longest)])
}
