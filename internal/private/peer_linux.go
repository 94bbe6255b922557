package private

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// loopbackIndex is that of the interface lo, in every network namespace.
const loopbackIndex = 1

// The layouts are those of sock_diag(7).
type (
	socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                int64
	}
	diagRequest struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}
	diagReply struct {
		Header     unix.NlMsghdr
		_          [4]byte
		ID         socketID
		_          [3]uint32
		UID, Inode uint32
	}
)

// socketOwner asks the kernel for one socket, which costs the same however many there are. /proc/net/tcp would list all.
func socketOwner(local, remote netip.AddrPort) (int, error) {
	request := newDiagRequest(local, remote)
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	message, _ := binary.Append(nil, binary.NativeEndian, request) // its size is fixed
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return 0, err
	}
	message = make([]byte, 512)
	n, _, err := unix.Recvfrom(fd, message, unix.MSG_DONTWAIT) // the kernel answers within the send
	if err != nil {
		return 0, err
	}
	var reply diagReply
	err = binary.Read(bytes.NewReader(message[:n]), binary.NativeEndian, &reply)
	// A closed socket has no inode, and may be shown as root's. For one that is gone, the kernel gives a listener on its port.
	if err != nil || reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY || reply.Inode == 0 || reply.ID.RemotePort != request.ID.RemotePort {
		return 0, errNoSocket
	}
	return int(reply.UID), nil
}

// newDiagRequest takes a mapped address as IPv4, under which the kernel also finds an IPv6 socket that uses one.
func newDiagRequest(local, remote netip.AddrPort) diagRequest {
	const anyCookie = -1
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, ID: socketID{Interface: loopbackIndex, Cookie: anyCookie}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if local.Addr().Unmap().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(request.ID.RemotePort[:], remote.Port())
	copy(request.ID.Local[:], local.Addr().Unmap().AsSlice())
	copy(request.ID.Remote[:], remote.Addr().Unmap().AsSlice())
	return request
}
