// Reads a published log with Go's own tlog code: readtiles DIR VKEY. Prints how many entries it proved.
package main

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type folder string

func (folder) Height() int                     { return 8 }
func (folder) SaveTiles([]tlog.Tile, [][]byte) {}

// C2SP's paths are Go's without the height, and with "entries" for "data".
func (f folder) read(tile tlog.Tile) []byte {
	path := strings.NewReplacer("tile/8/data", "tile/entries", "tile/8/", "tile/").Replace(tile.Path())
	return must(os.ReadFile(filepath.Join(string(f), path)))
}

func (f folder) ReadTiles(tiles []tlog.Tile) (data [][]byte, _ error) {
	for _, tile := range tiles {
		data = append(data, f.read(tile))
	}
	return
}

func must[T any](value T, err error) T {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return value
}

func main() {
	dir := folder(os.Args[1])
	signed := must(os.ReadFile(filepath.Join(os.Args[1], "checkpoint")))
	lines := strings.Split(must(note.Open(signed, note.VerifierList(must(note.NewVerifier(os.Args[2]))))).Text, "\n")
	tree := tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64))}
	copy(tree.Hash[:], must(base64.StdEncoding.DecodeString(lines[2])))
	hashes := tlog.TileHashReader(tree, dir)
	var bundle []byte
	for index := int64(0); index < tree.N; index++ {
		if index%256 == 0 {
			width := tree.N - index
			if width > 256 {
				width = 256
			}
			bundle = dir.read(tlog.Tile{H: 8, L: -1, N: index / 256, W: int(width)})
		}
		end := 2 + int(binary.BigEndian.Uint16(bundle))
		proof := must(tlog.ProveRecord(tree.N, index, hashes))
		must(0, tlog.CheckRecord(proof, tree.N, tree.Hash, index, tlog.RecordHash(bundle[2:end])))
		bundle = bundle[end:]
	}
	fmt.Println(tree.N)
}
