package value

import (
	"encoding/binary"
	"math"
)

// Order is how one term of an ORDER BY sorts. The zero Order is ascending and BINARY, NULLs first.
type Order struct {
	Collation Collation
	Desc      bool
	NullsLast bool
}

// A key opens with one of these. NULL's two are left alone when a descending key is inverted.
const (
	tagNullFirst = 0x00
	tagNumber    = 0x10
	tagText      = 0x20
	tagBlob      = 0x30
	tagNullLast  = 0xff
)

// AppendKey appends bytes that compare as v does under o. Values that SQL holds equal get equal
// bytes, and no key is a prefix of another, so keys can be strung together.
func (o Order) AppendKey(key []byte, v Value) []byte {
	start := len(key)
	switch v.kind {
	case KindNull:
		if o.NullsLast {
			return append(key, tagNullLast)
		}
		return append(key, tagNullFirst)
	case KindInt, KindReal:
		key = appendNumber(key, v)
	case KindText:
		key = appendBytes(append(key, tagText), o.Collation.fold(v.bytes))
	case KindBlob:
		key = appendBytes(append(key, tagBlob), v.bytes)
	}
	if o.Desc {
		for i := start; i < len(key); i++ {
			key[i] = ^key[i]
		}
	}
	return key
}

func appendNumber(key []byte, v Value) []byte {
	bits := math.Float64bits(v.Real())
	if v.Real() < 0 {
		bits = ^bits
	} else {
		bits |= 1 << 63
	}
	key = binary.BigEndian.AppendUint64(append(key, tagNumber), bits)
	return binary.BigEndian.AppendUint16(key, uint16(v.remainder()+1<<15))
}

// appendBytes writes a zero byte as 00 01, and ends with 00 00.
func appendBytes(key []byte, s string) []byte {
	for i := range len(s) {
		if key = append(key, s[i]); s[i] == 0 {
			key = append(key, 1)
		}
	}
	return append(key, 0, 0)
}

// CutKey undoes AppendKey. It returns a value that equals the encoded one under o, and the rest.
func (o Order) CutKey(key string) (Value, string) {
	if key[0] == tagNullFirst || key[0] == tagNullLast {
		return Value{}, key[1:]
	}
	next := func() byte {
		b := key[0]
		if key = key[1:]; o.Desc {
			return ^b
		}
		return b
	}
	tag := next()
	var body []byte
	if tag == tagNumber {
		for range 10 {
			body = append(body, next())
		}
		return decodeNumber(body), key
	}
	for b := next(); b != 0 || next() != 0; b = next() {
		body = append(body, b)
	}
	if tag == tagText {
		return Text(string(body)), key
	}
	return Blob(string(body)), key
}

func decodeNumber(body []byte) Value {
	bits := binary.BigEndian.Uint64(body)
	if bits>>63 == 0 {
		bits = ^bits
	} else {
		bits &^= 1 << 63
	}
	f, remainder := math.Float64frombits(bits), int64(binary.BigEndian.Uint16(body[8:]))-1<<15
	if remainder != 0 || f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return Int(wrapToInt(f) + remainder)
	}
	return Real(f)
}

// Key returns a string that is the same only for rows whose values are ==. It has no useful order.
func (r Row) Key() string {
	key := make([]byte, 0, 64)
	for _, v := range r {
		key = binary.AppendUvarint(append(key, byte(v.kind)), v.bits+uint64(len(v.bytes)))
		key = append(key, v.bytes...)
	}
	return string(key)
}
