package rpmdb

import "encoding/binary"

// Berkeley DB's hash files, which Red Hat used up to release 8.
const (
	hashMagic        = 0x061561
	unsortedHashPage = 2
	hashPage         = 13
	pageHeaderBytes  = 26
	inlineValue      = 1
	overflowValue    = 3
)

type berkeley struct {
	*database
	order     binary.ByteOrder
	pageBytes int64
}

func (d *database) readBerkeley(start []byte, order binary.ByteOrder) error {
	b := berkeley{d, order, int64(order.Uint32(start[20:]))}
	if b.pageBytes < 512 || b.pageBytes > 1<<16 {
		return errDamaged
	}
	for number := int64(1); number <= int64(order.Uint32(start[32:])); number++ {
		page, err := d.read(number*b.pageBytes, b.pageBytes)
		if err == nil && (page[25] == hashPage || page[25] == unsortedHashPage) {
			err = b.readValues(page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readValues takes a page of keys and values in turn, which lie from its end downwards.
func (b berkeley) readValues(page []byte) error {
	const counterBytes = 4 // one value is the last package's number
	entries, offsets := int(b.order.Uint16(page[20:])), page[pageHeaderBytes:]
	if 2*entries > len(offsets) {
		return errDamaged
	}
	for i := 1; i < entries; i += 2 {
		from, to := int(b.order.Uint16(offsets[2*i:])), int(b.order.Uint16(offsets[2*i-2:]))
		if from >= to || to > len(page) {
			return errDamaged
		}
		value, err := page[from+1:to], b.spend(int64(to-from))
		if kind := page[from]; err == nil && kind == overflowValue && to-from >= 12 {
			value, err = b.readChain(int64(b.order.Uint32(page[from+4:])), int64(b.order.Uint32(page[from+8:])))
		} else if kind != inlineValue {
			return errDamaged
		}
		if err == nil && len(value) > counterBytes {
			err = b.header(value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b berkeley) readChain(number, size int64) ([]byte, error) {
	var value []byte
	for int64(len(value)) < size {
		page, err := b.read(number*b.pageBytes, b.pageBytes)
		if err != nil || number == 0 || size > maxHeaderBytes {
			return nil, errDamaged
		}
		value, number = append(value, page[pageHeaderBytes:]...), int64(b.order.Uint32(page[16:]))
	}
	return value[:size], nil
}

// readNDB reads rpm's own format, which SUSE uses: pages of slots that point to blobs.
func (d *database) readNDB(start []byte) error {
	const pageBytes, blockBytes, fileHeaderBytes = 4096, 16, 32
	order := binary.LittleEndian
	slots, err := d.read(fileHeaderBytes, int64(order.Uint32(start[12:]))*pageBytes-fileHeaderBytes)
	for ; err == nil && len(slots) >= blockBytes; slots = slots[blockBytes:] {
		if string(slots[:4]) != "Slot" {
			return errDamaged
		}
		offset := int64(order.Uint32(slots[8:])) * blockBytes
		if order.Uint32(slots[4:]) == 0 || offset == 0 {
			continue
		}
		var blob []byte
		if blob, err = d.read(offset, blockBytes); err != nil || string(blob[:4]) != "BlbS" {
			return errDamaged
		}
		if blob, err = d.read(offset+blockBytes, int64(order.Uint32(blob[12:]))); err == nil {
			err = d.header(blob)
		}
	}
	return err
}
