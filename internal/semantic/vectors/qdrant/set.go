package qdrant

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/qdrant/go-client/qdrant"

	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
)

// maxBatchPoints keeps a request of the longest vectors within gRPC's usual 4 MiB.
const maxBatchPoints = 100

// set is one worker's points for one session, since it last opened it.
type set struct {
	*Store
	collection, session string
	opened              int64
	// token starts the UUID of each point, and the point's id ends it.
	token [12]byte
}

func (s *set) pointID(id uint32) *qdrant.PointId {
	return qdrant.NewIDUUID(uuid.UUID(binary.BigEndian.AppendUint32(s.token[:], id)).String())
}

func (s *set) pointIDs(ids []uint32) (converted []*qdrant.PointId) {
	for _, id := range ids {
		converted = append(converted, s.pointID(id))
	}
	return converted
}

func (s *set) Add(ctx context.Context, points []vectors.Point) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for batch := range slices.Chunk(points, maxBatchPoints) {
		request := &qdrant.UpsertPoints{CollectionName: s.collection, Wait: new(true)}
		for _, p := range batch {
			payload := qdrant.NewValueMap(map[string]any{
				sessionField: s.session, kindField: p.Document.Kind, documentField: s.hash(p.Document.ID), seqField: int64(p.Seq),
				workerField: s.config.Worker, setField: hex.EncodeToString(s.token[:]), openedField: s.opened,
			})
			request.Points = append(request.Points, &qdrant.PointStruct{Id: s.pointID(p.ID), Vectors: qdrant.NewVectorsDense(p.Vector.Floats()), Payload: payload})
		}
		if _, err := s.client.Upsert(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

func (s *set) Remove(ctx context.Context, ids []uint32) error {
	if len(ids) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := s.client.Delete(ctx, &qdrant.DeletePoints{CollectionName: s.collection, Points: qdrant.NewPointsSelectorIDs(s.pointIDs(ids)), Wait: new(true)})
	return err
}

func (s *set) Nearest(ctx context.Context, query vectors.Vector, limit int, among []uint32) ([]vectors.Neighbour, error) {
	conditions := []*qdrant.Condition{qdrant.NewMatch(setField, hex.EncodeToString(s.token[:]))}
	if among != nil {
		conditions = append(conditions, qdrant.NewHasID(s.pointIDs(among)...))
	}
	found, err := s.client.Query(ctx, &qdrant.QueryPoints{
		CollectionName: s.collection,
		Query:          qdrant.NewQueryDense(query.Floats()),
		Filter:         &qdrant.Filter{Must: conditions},
		Params:         &qdrant.SearchParams{Exact: new(true)},
		Limit:          new(uint64(limit)),
		WithVectors:    qdrant.NewWithVectors(true),
	})
	if err != nil {
		return nil, err
	}
	neighbours := make([]vectors.Neighbour, len(found))
	for i, point := range found {
		id, err := uuid.Parse(point.GetId().GetUuid())
		if err != nil || [12]byte(id[:12]) != s.token {
			return nil, fmt.Errorf("qdrant returned the point %v, which was not asked for", point.GetId())
		}
		vector, err := vectors.New(point.GetVectors().GetVector().GetDenseVector().GetData())
		if err != nil || vector.Dimensions() != query.Dimensions() {
			return nil, fmt.Errorf("qdrant returned the point %v without its vector", point.GetId())
		}
		neighbours[i] = vectors.Neighbour{ID: binary.BigEndian.Uint32(id[12:]), Cosine: point.GetScore(), Vector: vector}
	}
	slices.SortFunc(neighbours, vectors.NearestFirst)
	return neighbours, nil
}

func (s *set) MemoryBytes() int { return 0 }
