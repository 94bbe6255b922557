package local

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
)

const (
	floatBytes     = 4
	maxHeaderBytes = 8 << 20
)

// tensors is a safetensors file: the length of a JSON header, the header, and then the numbers.
// Its readers keep their first failure in err, so that a model can be read in one go.
type tensors struct {
	file   *os.File
	data   *io.SectionReader
	header map[string]tensorEntry
	err    error
}

type tensorEntry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

func openTensors(path string) (*tensors, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	t := &tensors{file: file}
	if err := t.readHeader(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s is not a safetensors file (a Git LFS pointer, perhaps): %w", weightsFile, err), file.Close())
	}
	return t, nil
}

func (t *tensors) readHeader() error {
	info, err := t.file.Stat()
	if err != nil {
		return err
	}
	var size int64
	if err := binary.Read(t.file, binary.LittleEndian, &size); err != nil {
		return err
	}
	if size < 0 || size > min(maxHeaderBytes, info.Size()) {
		return errors.New("its header has an impossible length")
	}
	start := int64(binary.Size(size)) + size
	t.data = io.NewSectionReader(t.file, start, info.Size()-start)
	return json.NewDecoder(io.LimitReader(t.file, size)).Decode(&t.header)
}

// find returns the bytes of a tensor, which must have the given shape.
func (t *tensors) find(name string, shape ...int) *io.SectionReader {
	entry, found := t.header[name]
	if !found {
		entry, found = t.header["bert."+name]
	}
	size := float64(floatBytes) // a float cannot overflow
	for _, n := range shape {
		size *= float64(n)
	}
	from, to := entry.Offsets[0], entry.Offsets[1]
	switch {
	case t.err != nil:
	case !found:
		t.err = fmt.Errorf("%s lacks the tensor %s", weightsFile, name)
	case entry.Type != "F32":
		t.err = fmt.Errorf("the tensor %s holds %s numbers: save the model as F32", name, entry.Type)
	case !slices.Equal(entry.Shape, shape):
		t.err = fmt.Errorf("the tensor %s has the shape %v, and %s calls for %v", name, entry.Shape, configFile, shape)
	case from < 0 || to > t.data.Size() || float64(to-from) != size:
		t.err = fmt.Errorf("%s is cut short or damaged at the tensor %s: download it again", weightsFile, name)
	default:
		return io.NewSectionReader(t.data, from, to-from)
	}
	return nil
}

// read returns a whole tensor.
func (t *tensors) read(name string, shape ...int) []float32 { return t.appendTo(nil, name, shape...) }

func (t *tensors) appendTo(values []float32, name string, shape ...int) []float32 {
	section := t.find(name, shape...)
	if section == nil {
		return nil
	}
	before, count := len(values), int(section.Size()/floatBytes)
	values = slices.Grow(values, count)[:before+count]
	t.err = readFloats(values[before:], section, 0)
	return values
}

// readFloats fills values from a tensor, starting at its number first.
func readFloats(values []float32, tensor io.ReaderAt, first int) error {
	var buffer [4 << 10]byte
	for part := range slices.Chunk(values, len(buffer)/floatBytes) {
		if _, err := tensor.ReadAt(buffer[:len(part)*floatBytes], int64(first)*floatBytes); err != nil {
			return fmt.Errorf("read %s: %w", weightsFile, err)
		}
		for i := range part {
			part[i] = math.Float32frombits(binary.LittleEndian.Uint32(buffer[i*floatBytes:]))
		}
		first += len(part)
	}
	return nil
}
