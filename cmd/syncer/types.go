package main

import (
	"fmt"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/internal/typegen"
	"github.com/syncer/syncer/pipeline/queries"
	"github.com/syncer/syncer/replica"
)

type typesCmd struct {
	dbArg
	queriesFlag
}

func (c *typesCmd) Run() error {
	set, err := queries.Load(c.Queries)
	if err != nil {
		return err
	}
	var module string
	err = replica.Peek(c.DB, func(conn *sqlite.Conn) error {
		module, err = typegen.Generate(conn, set)
		return err
	})
	if err != nil {
		return err
	}
	_, err = fmt.Print(module)
	return err
}
