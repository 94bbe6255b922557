package vectors_test

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/qdrant/go-client/qdrant"
	"github.com/tphakala/simd/f32"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// standIn answers the part of Qdrant's gRPC API that the store uses, for one collection.
type standIn struct {
	mu     sync.Mutex
	names  []*qdrant.CollectionDescription
	schema map[string]*qdrant.PayloadSchemaInfo
	points map[string]*qdrant.PointStruct
}

type collections struct {
	qdrant.UnimplementedCollectionsServer
	*standIn
}

type points struct {
	qdrant.UnimplementedPointsServer
	*standIn
}

type health struct {
	qdrant.UnimplementedQdrantServer
	version string
}

func (h health) HealthCheck(context.Context, *qdrant.HealthCheckRequest) (*qdrant.HealthCheckReply, error) {
	return &qdrant.HealthCheckReply{Version: h.version}, nil
}

func startStandIn(t *testing.T, version string) (url string) {
	s := &standIn{schema: map[string]*qdrant.PayloadSchemaInfo{}, points: map[string]*qdrant.PointStruct{}}
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if write, ok := request.(interface{ GetWait() bool }); ok && !write.GetWait() {
			t.Errorf("%T does not wait, so a search could miss it", request)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return handle(ctx, request)
	}))
	qdrant.RegisterQdrantServer(server, health{version: version})
	qdrant.RegisterCollectionsServer(server, collections{standIn: s})
	qdrant.RegisterPointsServer(server, points{standIn: s})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

func (c collections) List(context.Context, *qdrant.ListCollectionsRequest) (*qdrant.ListCollectionsResponse, error) {
	return &qdrant.ListCollectionsResponse{Collections: append([]*qdrant.CollectionDescription{{Name: "taskbrief_photos"}}, c.names...)}, nil
}

func (c collections) Get(context.Context, *qdrant.GetCollectionInfoRequest) (*qdrant.GetCollectionInfoResponse, error) {
	if c.names == nil {
		return nil, status.Error(codes.NotFound, "no such collection")
	}
	return &qdrant.GetCollectionInfoResponse{Result: &qdrant.CollectionInfo{PayloadSchema: maps.Clone(c.schema)}}, nil
}

func (c collections) Create(_ context.Context, request *qdrant.CreateCollection) (*qdrant.CollectionOperationResponse, error) {
	if params := request.GetVectorsConfig().GetParams(); params.GetDistance() != qdrant.Distance_Cosine || params.GetSize() != dimensions {
		return nil, status.Error(codes.InvalidArgument, "unexpected vectors")
	}
	c.names = append(c.names, &qdrant.CollectionDescription{Name: request.GetCollectionName()})
	return &qdrant.CollectionOperationResponse{Result: true}, nil
}

func (p points) CreateFieldIndex(_ context.Context, request *qdrant.CreateFieldIndexCollection) (*qdrant.PointsOperationResponse, error) {
	p.schema[request.GetFieldName()] = &qdrant.PayloadSchemaInfo{}
	return &qdrant.PointsOperationResponse{}, nil
}

func (p points) Upsert(_ context.Context, request *qdrant.UpsertPoints) (*qdrant.PointsOperationResponse, error) {
	for _, point := range request.GetPoints() {
		p.points[point.GetId().GetUuid()] = point
	}
	return &qdrant.PointsOperationResponse{}, nil
}

func (p points) Delete(_ context.Context, request *qdrant.DeletePoints) (*qdrant.PointsOperationResponse, error) {
	if request.GetCollectionName() != p.names[0].GetName() {
		return nil, status.Error(codes.PermissionDenied, "somebody else's collection")
	}
	filter := cmp.Or(request.GetPoints().GetFilter(), &qdrant.Filter{Must: []*qdrant.Condition{qdrant.NewHasID(request.GetPoints().GetPoints().GetIds()...)}})
	maps.DeleteFunc(p.points, func(_ string, point *qdrant.PointStruct) bool { return p.passes(point, filter) })
	return &qdrant.PointsOperationResponse{}, nil
}

func (p points) Query(_ context.Context, request *qdrant.QueryPoints) (*qdrant.QueryResponse, error) {
	var found []*qdrant.ScoredPoint
	for _, point := range p.points {
		if p.passes(point, request.GetFilter()) {
			score := f32.DotProduct(point.GetVectors().GetVector().GetDense().GetData(), request.GetQuery().GetNearest().GetDense().GetData())
			found = append(found, &qdrant.ScoredPoint{Id: point.GetId(), Score: score})
			if request.GetWithVectors().GetEnable() {
				dense := &qdrant.VectorOutput_Dense{Dense: point.GetVectors().GetVector().GetDense()}
				found[len(found)-1].Vectors = &qdrant.VectorsOutput{VectorsOptions: &qdrant.VectorsOutput_Vector{Vector: &qdrant.VectorOutput{Vector: dense}}}
			}
		}
	}
	slices.SortFunc(found, func(a, b *qdrant.ScoredPoint) int { return cmp.Compare(b.GetScore(), a.GetScore()) })
	return &qdrant.QueryResponse{Result: found[:min(len(found), int(request.GetLimit()))]}, nil
}

// passes lets nothing through a condition on a field without an index.
func (s *standIn) passes(point *qdrant.PointStruct, filter *qdrant.Filter) bool {
	return !slices.ContainsFunc(filter.GetMust(), func(c *qdrant.Condition) bool {
		field := c.GetField()
		switch value := point.GetPayload()[field.GetKey()]; {
		case field == nil:
			return !slices.ContainsFunc(c.GetHasId().GetHasId(), func(id *qdrant.PointId) bool { return id.GetUuid() == point.GetId().GetUuid() })
		case s.schema[field.GetKey()] == nil:
			return true
		case field.GetRange() != nil:
			return float64(value.GetIntegerValue()) >= field.GetRange().GetLt()
		default:
			return value.GetStringValue() != field.GetMatch().GetKeyword()
		}
	})
}
