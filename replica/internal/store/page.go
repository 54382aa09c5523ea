package store

import "errors"

// Page fills into with a page of the file, and fails unless that is the file's page size. An update's
// Pages may call it for a page that it has yet to offer, and gets the content from before the update.
func (s *Store) Page(number uint32, into []byte) error {
	if s.writer == nil || len(into) != s.header.Size() || number > s.count {
		return errors.New("the replica has no such page")
	}
	return copyPage(s.writer, number, into)
}
