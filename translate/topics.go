package translate

import (
	"cmp"
	"iter"
	"reflect"
)

// Dozens of kmsg types hold a list of topics with the same field names and no
// common interface. Topics reaches those fields by name, so that each move on
// such a list is written once. The hot path does not use it.

// Topics is a list of topics inside a request or a response.
type Topics struct{ list reflect.Value }

// Topic is an element of Topics.
type Topic struct{ fields reflect.Value }

// TopicsOf takes a pointer to a list of topics, or to a struct with a Topics field.
func TopicsOf(holder any) Topics {
	list := reflect.ValueOf(holder).Elem()
	if list.Kind() == reflect.Struct {
		list = list.FieldByName("Topics")
	}
	return Topics{list}
}

// Copy returns a shallow copy of the message that msg points to.
func Copy[Message any](msg Message) Message {
	original := reflect.ValueOf(msg).Elem()
	duplicate := reflect.New(original.Type())
	duplicate.Elem().Set(original)
	return duplicate.Interface().(Message)
}

// ErrorCode is a response's top-level error, or 0 if it has no such field.
func ErrorCode(resp any) int16 { return field[int16](reflect.ValueOf(resp).Elem(), "ErrorCode") }

// Len is the number of topics.
func (ts Topics) Len() int { return ts.list.Len() }

// All yields each topic. Changes to it show in the list.
func (ts Topics) All() iter.Seq[Topic] {
	return func(yield func(Topic) bool) {
		for i := range ts.Len() {
			if !yield(Topic{ts.list.Index(i)}) {
				return
			}
		}
	}
}

// Take empties the list and returns what it held. It leaves the list empty
// rather than null, as null often means all topics.
func (ts Topics) Take() Topics {
	taken := reflect.New(ts.list.Type()).Elem()
	taken.Set(ts.list)
	ts.list.Set(reflect.MakeSlice(ts.list.Type(), 0, 0))
	return Topics{taken}
}

// Append adds a shallow copy of t, and returns the copy.
func (ts Topics) Append(t Topic) Topic {
	ts.list.Set(reflect.Append(ts.list, t.fields))
	return Topic{ts.list.Index(ts.Len() - 1)}
}

// Fail adds to a response's list the answer that every partition of a request's topic failed.
func (ts Topics) Fail(asked Topic, code int16, message *string) {
	answer := ts.Append(Topic{failed(ts.list.Type().Elem(), code, message)})
	set(answer.fields, "TopicID", asked.ID())
	if name, ok := asked.Name(); ok {
		answer.SetName(name)
	}
	partitions := answer.fields.FieldByName("Partitions")
	if !partitions.IsValid() {
		return
	}
	partition := failed(partitions.Type().Elem(), code, message)
	for _, number := range asked.Partitions() {
		set(partition, "Partition", number)
		partitions.Set(reflect.Append(partitions, partition))
	}
}

// failed makes an element that reports an error and claims nothing else.
func failed(of reflect.Type, code int16, message *string) reflect.Value {
	element := reflect.New(of)
	element.Interface().(interface{ Default() }).Default()
	fields := element.Elem()
	set(fields, "ErrorCode", code)
	set(fields, "ErrorMessage", message)
	for _, offset := range []string{"Offset", "BaseOffset", "StartOffset", "HighWatermark", "LowWatermark"} {
		set(fields, offset, int64(-1))
	}
	if leader := fields.FieldByName("CurrentLeader"); leader.IsValid() {
		set(leader, "LeaderID", int32(NoNode))
		set(leader, "LeaderEpoch", int32(-1))
	}
	// librdkafka rejects a whole response for one null record set.
	set(fields, "RecordBatches", []byte{})
	set(fields, "Records", []byte{})
	return fields
}

// Name returns false if the topic goes by ID alone.
func (t Topic) Name() (string, bool) {
	if name := field[*string](t.fields, "Topic"); name != nil {
		return *name, true
	}
	name := field[string](t.fields, "Topic")
	return name, name != "" || t.ID() == TopicID{}
}

// ID is zero if the topic goes by name alone.
func (t Topic) ID() TopicID { return field[TopicID](t.fields, "TopicID") }

// SetName sets the name, if the message has such a field.
func (t Topic) SetName(name string) {
	set(t.fields, "Topic", name)
	set(t.fields, "Topic", &name)
}

// SetID sets the ID, if the message has such a field.
func (t Topic) SetID(id TopicID) { set(t.fields, "TopicID", id) }

// Partitions returns the partitions' numbers.
func (t Topic) Partitions() []int32 {
	numbers := field[[]int32](t.fields, "Partitions")
	for partition := range t.partitionStructs {
		numbers = append(numbers, field[int32](partition, "Partition"))
	}
	return numbers
}

func (t Topic) partitionStructs(yield func(reflect.Value) bool) {
	list := t.fields.FieldByName("Partitions")
	if !list.IsValid() || list.Type().Elem().Kind() != reflect.Struct {
		return
	}
	for i := range list.Len() {
		if !yield(list.Index(i)) {
			return
		}
	}
}

// ToVirtual gives a response's topic the name and the ID that clients know,
// in the error texts too.
func (t Topic) ToVirtual(c Cluster, backend, name string) {
	t.SetName(name)
	t.SetID(c.TopicToVirtual(t.ID()))
	rewrite := func(fields reflect.Value) {
		if text := field[*string](fields, "ErrorMessage"); text != nil {
			set(fields, "ErrorMessage", Message(field[int16](fields, "ErrorCode"), text, backend, name))
		}
	}
	rewrite(t.fields)
	for partition := range t.partitionStructs {
		rewrite(partition)
	}
}

// lookUp returns nil unless the struct has a field of this name and type.
func lookUp[T any](fields reflect.Value, name string) *T {
	f := fields.FieldByName(name)
	if !f.IsValid() {
		return nil
	}
	pointer, _ := f.Addr().Interface().(*T)
	return pointer
}

func field[T any](fields reflect.Value, name string) (value T) {
	if pointer := lookUp[T](fields, name); pointer != nil {
		value = *pointer
	}
	return value
}

func set[T any](fields reflect.Value, name string, value T) {
	if pointer := lookUp[T](fields, name); pointer != nil {
		*pointer = value
	}
}

// Outcome is the error of a response's topic itself, as opposed to its partitions'.
func (t Topic) Outcome() (code int16, message *string) {
	return field[int16](t.fields, "ErrorCode"), field[*string](t.fields, "ErrorMessage")
}

// TopicOf takes a pointer to one topic of a request or a response.
func TopicOf(topic any) Topic { return Topic{reflect.ValueOf(topic).Elem()} }

// FirstError is a response topic's own error code, or else the first among its partitions.
func (t Topic) FirstError() int16 {
	code := field[int16](t.fields, "ErrorCode")
	for partition := range t.partitionStructs {
		code = cmp.Or(code, field[int16](partition, "ErrorCode"))
	}
	return code
}
