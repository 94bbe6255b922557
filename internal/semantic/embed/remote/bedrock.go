package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// bedrock has the limits of Amazon's Titan models, which take one text a request.
var bedrock = provider{
	model: "amazon.titan-embed-text-v2:0", urlVariable: "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", keyVariables: []string{"AWS_BEARER_TOKEN_BEDROCK"},
	maxTexts: 1, maxTokens: 8192, maxTextBytes: 8000, parallel: 8, findsURL: true,
	prepare: func(c *Client) {
		if isCohere(c) {
			c.api.maxTexts, c.api.maxTokens, c.api.parallel, c.api.knowsPurpose = 96, 100_000, 2, true
		}
		if isCohereV3(c) {
			c.api.maxTextBytes = 2048 // it refuses more characters than this, even when told to truncate
		}
	},
	connect: connectBedrock,
}

func isCohere(c *Client) bool   { return strings.Contains(c.config.Model, "cohere.") }
func isCohereV3(c *Client) bool { return isCohere(c) && strings.Contains(c.config.Model, "-v3") }

func connectBedrock(ctx context.Context, c *Client) (sender, error) {
	settings, err := awsconfig.LoadDefaultConfig(ctx)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the AWS configuration: %w", err)
	case settings.Region == "":
		return nil, errors.New("bedrock needs a region: set AWS_REGION")
	case isCohereV3(c) && c.config.Dimensions > 0:
		return nil, fmt.Errorf("%s has one length of vector: leave out --embedder-dimensions, or use cohere.embed-v4:0", c.config.Model)
	}
	client := bedrockruntime.NewFromConfig(settings, func(o *bedrockruntime.Options) {
		o.HTTPClient, o.Retryer = c.httpClient(), aws.NopRetryer{}
		if c.config.URL != "" {
			o.BaseEndpoint = &c.config.URL
		}
		if c.config.Key != "" { // the transport sends it, as the SDK will not to a gateway without TLS
			o.AuthSchemes = []smithyhttp.AuthScheme{smithyhttp.NewAnonymousScheme()}
		}
	})
	return func(ctx context.Context, purpose embed.Purpose, texts []string) ([][]float32, error) {
		reply, err := client.InvokeModel(ctx, &bedrockruntime.InvokeModelInput{
			ModelId: &c.config.Model, ContentType: new("application/json"), Body: bedrockBody(c, purpose, texts),
		})
		if err != nil {
			return nil, err
		}
		var vectors struct {
			Embedding  []float32
			Embeddings struct{ Float [][]float32 }
		}
		if err := json.Unmarshal(reply.Body, &vectors); err != nil || isCohere(c) {
			return vectors.Embeddings.Float, err
		}
		return [][]float32{vectors.Embedding}, nil
	}, nil
}

func bedrockBody(c *Client, purpose embed.Purpose, texts []string) []byte {
	if !isCohere(c) {
		return c.withDimensions("dimensions", object{"inputText": texts[0]})
	}
	inputTypes := [...]string{embed.Document: "search_document", embed.Query: "search_query"}
	body := object{"texts": texts, "input_type": inputTypes[purpose], "embedding_types": []string{"float"}}
	if isCohereV3(c) {
		body["truncate"] = "END" // it reads 512 tokens; v4 reads more than any text has, and has other words for this
	}
	return c.withDimensions("output_dimension", body)
}
