package main

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// These flag types refuse zero, which the packages behind them would take to mean their default.

type count int

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil || n < 1 {
		return fmt.Errorf("expected a whole number from 1 to %d, but got %q", math.MaxInt32, text)
	}
	*c = count(n)
	return nil
}

type size int

func (s *size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n < 1 || n > math.MaxInt32 {
		return fmt.Errorf("expected a size above zero and under 2GiB, such as 4096 or 32MiB, but got %q", text)
	}
	*s = size(n)
	return nil
}

type period time.Duration

func (p *period) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(text))
	if err != nil || d <= 0 {
		return fmt.Errorf("expected a duration above zero, such as 500ms or 10s, but got %q", text)
	}
	*p = period(d)
	return nil
}
