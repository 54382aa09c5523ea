package value

import "crypto/sha256"

// Object is one result row in its wire form. It never changes once it is part of a result, so
// results share the rows that they have in common and a pointer comparison finds them.
type Object struct {
	ID   string // Stays the same when the row's content changes. Empty when there is no such key.
	JSON string
	Hash [16]byte // Of JSON. Zero until Seal.
}

// Seal fills in the hash, once, and returns o.
func (o *Object) Seal() *Object {
	if o.Hash == [16]byte{} {
		sum := sha256.Sum256([]byte(o.JSON))
		o.Hash = [16]byte(sum[:16])
	}
	return o
}
