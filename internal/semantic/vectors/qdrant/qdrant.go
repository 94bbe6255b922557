// Package qdrant keeps vectors in Qdrant, out of the worker's memory.
//
// Workers stand at different places in the log, so they share no points: each set has its own, and a search sees
// one set. Sessions and documents appear only as hashes.
package qdrant

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qdrant/go-client/qdrant"
	"google.golang.org/grpc"

	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// A collection's name ends in the length of its vectors.
	collectionPrefix = "taskbrief_"
	requestTimeout   = 30 * time.Second
	restPort         = "6333"
	grpcPort         = "6334"
)

// The fields of a point's payload.
const (
	sessionField  = "session"
	kindField     = "kind"
	documentField = "document"
	seqField      = "seq"
	workerField   = "worker"
	setField      = "set"
	openedField   = "opened"
)

// maxAnswerBytes has room for 512 of the longest vectors.
const maxAnswerBytes = 512 * 4 * vectors.MaxDimensions

// Config says where Qdrant is, and who is asking.
type Config struct {
	// URL is the gRPC address, as http://host:6334 or https://host.
	URL       string
	Key       string
	Namespace string
	// Worker must differ between workers, and outlast a restart.
	Worker string
}

// Store implements [vectors.Store].
type Store struct {
	config Config
	client *qdrant.Client
}

// New makes no request.
func New(config Config) (*Store, error) {
	address := strings.TrimSpace(config.URL)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("the address of Qdrant is not usable: write it as http://host:6334")
	}
	if parsed.Port() == restPort {
		return nil, fmt.Errorf("port %s is Qdrant's REST API: use its gRPC port, %s", restPort, grpcPort)
	}
	port, err := strconv.Atoi(cmp.Or(parsed.Port(), grpcPort))
	if err != nil {
		return nil, fmt.Errorf("the port of Qdrant is not usable: %w", err)
	}
	client, err := qdrant.NewClient(&qdrant.Config{
		GrpcOptions: []grpc.DialOption{grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerBytes))},
		Host:        strings.TrimSuffix(parsed.Host, ":"+parsed.Port()), Port: port, UseTLS: parsed.Scheme == "https",
		APIKey: strings.TrimSpace(config.Key), PoolSize: 1, SkipCompatibilityCheck: true,
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12}, // the client's own minimum, 1.3, is more than many proxies have
	})
	if err != nil {
		return nil, fmt.Errorf("connect to Qdrant: %w", err)
	}
	return &Store{config: config, client: client}, nil
}

// Close ends the connection.
func (s *Store) Close() error { return s.client.Close() }

// Check implements [vectors.Store].
func (s *Store) Check(ctx context.Context) error {
	s.client.GetConnection().ResetConnectBackoff() // the caller does the pacing
	health, err := s.client.HealthCheck(ctx)
	if err != nil {
		return err
	}
	if isTooOld(health.GetVersion()) {
		return fmt.Errorf("this Qdrant is version %s, and cannot read the vectors as they are sent: upgrade it to 1.12.2 or later", health.GetVersion())
	}
	_, err = s.client.ListCollections(ctx) // unlike the health check, it needs the key
	return err
}

// isTooOld knows that 1.12.2 added the dense field of a vector. A version that cannot be read may be a new one.
func isTooOld(version string) bool {
	var major, minor, patch int
	_, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch)
	return err == nil && slices.Compare([]int{major, minor, patch}, []int{1, 12, 2}) < 0
}

// NewSet implements [vectors.Store].
func (s *Store) NewSet(ctx context.Context, session string, dimensions int) (vectors.Set, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	set := &set{Store: s, collection: collectionPrefix + strconv.Itoa(dimensions), session: s.hash(session), opened: time.Now().UnixMicro()}
	_, _ = rand.Read(set.token[:]) // it never fails
	if err := s.ensureCollection(ctx, set.collection, dimensions); err != nil {
		return nil, err
	}
	earlier := []*qdrant.Condition{
		qdrant.NewMatch(sessionField, set.session), qdrant.NewMatch(workerField, s.config.Worker), below(openedField, float64(set.opened)),
	}
	if err := s.deleteEverywhere(ctx, earlier); err != nil {
		return nil, err
	}
	return set, nil
}

// ensureCollection may race with another worker, and may finish what one began.
func (s *Store) ensureCollection(ctx context.Context, name string, dimensions int) error {
	info, err := s.client.GetCollectionInfo(ctx, name)
	if err != nil {
		refusal := s.client.CreateCollection(ctx, &qdrant.CreateCollection{
			CollectionName: name,
			VectorsConfig:  qdrant.NewVectorsConfig(&qdrant.VectorParams{Size: uint64(dimensions), Distance: qdrant.Distance_Cosine}),
			// Searches are exact, so that a rebuild finds the same, and a graph would go unused.
			HnswConfig: &qdrant.HnswConfigDiff{M: new(uint64(0))},
		})
		if info, err = s.client.GetCollectionInfo(ctx, name); err != nil {
			return cmp.Or(refusal, err)
		}
	}
	// Qdrant Cloud refuses a filter on a field without an index.
	for _, field := range []string{sessionField, kindField, documentField, workerField, setField, seqField, openedField} {
		if info.GetPayloadSchema()[field] != nil {
			continue
		}
		fieldType := qdrant.FieldType_FieldTypeKeyword
		if field == seqField || field == openedField {
			fieldType = qdrant.FieldType_FieldTypeInteger
		}
		request := &qdrant.CreateFieldIndexCollection{CollectionName: name, FieldName: field, FieldType: &fieldType, Wait: new(true)}
		if _, err := s.client.CreateFieldIndex(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// Erase implements [vectors.Store].
func (s *Store) Erase(ctx context.Context, session string, document event.Key, before uint64) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conditions := []*qdrant.Condition{qdrant.NewMatch(sessionField, s.hash(session)), below(seqField, float64(before))}
	if document.ID != "" {
		conditions = append(conditions, qdrant.NewMatch(documentField, s.hash(document.ID)))
	}
	if document.Kind != "" {
		conditions = append(conditions, qdrant.NewMatch(kindField, document.Kind))
	}
	return s.deleteEverywhere(ctx, conditions)
}

// deleteEverywhere also reaches the collections of earlier models.
func (s *Store) deleteEverywhere(ctx context.Context, conditions []*qdrant.Condition) error {
	names, err := s.client.ListCollections(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.DeleteFunc(names, isForeign) {
		selector := qdrant.NewPointsSelectorFilter(&qdrant.Filter{Must: conditions})
		if _, err := s.client.Delete(ctx, &qdrant.DeletePoints{CollectionName: name, Points: selector, Wait: new(true)}); err != nil {
			return err
		}
	}
	return nil
}

func isForeign(collection string) bool {
	dimensions, ours := strings.CutPrefix(collection, collectionPrefix)
	_, err := strconv.Atoi(dimensions)
	return !ours || err != nil
}

func below(field string, limit float64) *qdrant.Condition {
	return qdrant.NewRange(field, &qdrant.Range{Lt: &limit})
}

func (s *Store) hash(name string) string {
	sum := sha256.Sum256([]byte(s.config.Namespace + "." + name))
	return fmt.Sprintf("%x", sum[:16])
}
