package access

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"fmt"
	"hash"
	"slices"

	"github.com/lepusmq/lepus/mapping/topology"
)

const saltSize = 4

// An absent name means RabbitMQ's default.
var digests = map[string]func() hash.Hash{
	"": sha256.New, topology.HashSHA256: sha256.New, topology.HashSHA512: sha512.New, topology.HashMD5: md5.New,
}

// HashPassword returns a fresh salt followed by the digest of salt and password, by topology.HashSHA256.
func HashPassword(password string) []byte {
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt) // It never fails.
	return salted(sha256.New(), salt, password)
}

// PasswordMatches reports whether stored is a hash of password. A blank
// password matches nothing, and nothing matches an empty hash.
func PasswordMatches(algorithm string, stored []byte, password string) bool {
	newDigest, known := digests[algorithm]
	if !known || len(stored) < saltSize || password == "" {
		return false
	}
	return subtle.ConstantTimeCompare(salted(newDigest(), stored[:saltSize], password), stored) == 1
}

// ValidateHash says why stored cannot be a hash made by algorithm. An empty
// hash is valid: its user has no password.
func ValidateHash(algorithm string, stored []byte) error {
	newDigest, known := digests[algorithm]
	if !known {
		return fmt.Errorf("unknown hashing algorithm %q: use %s, %s or %s", algorithm, topology.HashSHA256, topology.HashSHA512, topology.HashMD5)
	}
	if want := saltSize + newDigest().Size(); len(stored) != 0 && len(stored) != want {
		return fmt.Errorf("the password hash has %d bytes, but its algorithm makes %d", len(stored), want)
	}
	return nil
}

func salted(digest hash.Hash, salt []byte, password string) []byte {
	digest.Write(salt)
	digest.Write([]byte(password))
	return digest.Sum(slices.Clone(salt))
}
