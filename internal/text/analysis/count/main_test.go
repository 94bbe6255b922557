package main

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyAWordThatProjectsUseUnevenlyHasSpread(t *testing.T) {
	projectOf := func(invoices int, own string) project {
		p := count(slices.Concat(slices.Repeat([]string{"rename invoice"}, invoices), slices.Repeat([]string{"rename " + own}, 100-invoices)))
		p.words = 100_000
		return p
	}
	var table strings.Builder
	if err := write(&table, [][]project{{projectOf(1, "walrus"), projectOf(10, "otter"), projectOf(99, "seal")}}); err != nil {
		t.Fatal(err)
	}
	if want := "-7.0 0.0 renam\n-9.0 1.7 invoic\n"; table.String() != want {
		t.Errorf("got %q, want %q", table.String(), want)
	}
}
