// TLS on loopback, with both ends in this process.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"os"
)

// tlsBegin starts the server. Both sides offer X25519 alone, as OpenSSL 3.0 does.
func tlsBegin() *tls.Config {
	pem, roots := valueOf(os.ReadFile(benchFile("test.pem"))), x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	config := &tls.Config{Certificates: []tls.Certificate{valueOf(tls.X509KeyPair(pem, pem))}, RootCAs: roots,
		ServerName: "127.0.0.1", CurvePreferences: []tls.CurveID{tls.X25519}}
	serveWith(func(raw net.Conn) {
		c, bytes := tls.Server(raw, config), make([]byte, 8)
		valueOf(io.ReadFull(c, bytes))
		valueOf(c.Write(zeros[:1]))
		for range order.Uint64(bytes) {
			valueOf(c.Write(zeros[:]))
		}
		c.Read(bytes)
		raw.Close()
	})
	restartClocks()
	return config
}

func tlsFetch(config *tls.Config, chunks int64, bytes []byte) {
	raw := dial()
	c := tls.Client(raw, config)
	valueOf(c.Write(order.AppendUint64(nil, uint64(chunks))))
	for left := chunks*chunk + 1; left > 0; {
		left -= int64(valueOf(c.Read(bytes)))
	}
	raw.SetLinger(0)
	raw.Close()
}

func tlsHandshake() {
	config := tlsBegin()
	runAll(4, func(int64) {
		bytes := make([]byte, chunk)
		for range given.n {
			tlsFetch(config, 0, bytes)
		}
	})
	reportWall(4 * given.n)
}

func tlsBulk() {
	tlsFetch(tlsBegin(), given.n, make([]byte, chunk))
	reportWall(given.n)
}
