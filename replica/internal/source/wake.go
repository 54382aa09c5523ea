package source

// Wake makes Ready fire.
func (s *Source) Wake() { notify(s.ready) }
