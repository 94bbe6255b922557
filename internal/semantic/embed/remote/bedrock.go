package remote

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// bedrock speaks for Amazon's Titan models, which take one text a request. prepareBedrock adapts it to Cohere's.
var bedrock = provider{
	model: "amazon.titan-embed-text-v2:0", urlVariable: "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", keyVariables: []string{"AWS_BEARER_TOKEN_BEDROCK"},
	maxTexts: 1, maxTokens: 8192, maxTextBytes: 8000, parallel: 8,
	prepare: prepareBedrock,
	request: func(c *Client, _ embed.Purpose, texts []string) (string, any) {
		return invokePath(c), c.withDimensions("dimensions", object{"inputText": texts[0]})
	},
	parse: func(data []byte) ([][]float32, error) {
		var reply struct{ Embedding []float32 }
		err := json.Unmarshal(data, &reply)
		return [][]float32{reply.Embedding}, err
	},
}

var bedrockCohere = provider{
	maxTexts: 96, maxTokens: 100_000, maxTextBytes: 2048, parallel: 2, knowsPurpose: true,
	request: func(c *Client, purpose embed.Purpose, texts []string) (string, any) {
		inputTypes := [...]string{embed.Document: "search_document", embed.Query: "search_query"}
		return invokePath(c), c.withDimensions("output_dimension", object{"texts": texts, "input_type": inputTypes[purpose], "embedding_types": []string{"float"}})
	},
	parse: func(data []byte) ([][]float32, error) {
		var reply struct{ Embeddings struct{ Float [][]float32 } }
		err := json.Unmarshal(data, &reply)
		return reply.Embeddings.Float, err
	},
}

func invokePath(c *Client) string { return "model/" + url.PathEscape(c.config.Model) + "/invoke" }

func prepareBedrock(ctx context.Context, c *Client) error {
	if strings.Contains(c.config.Model, "cohere.") {
		c.api = bedrockCohere
	}
	settings, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return fmt.Errorf("read the AWS configuration: %w", err)
	}
	if settings.Region == "" {
		return errors.New("bedrock needs a region: set AWS_REGION")
	}
	if c.config.URL == "" {
		c.config.URL = "https://bedrock-runtime." + settings.Region + ".amazonaws.com"
	}
	if c.config.Key == "" {
		c.authorize = signWith(settings)
	}
	return nil
}

func signWith(settings aws.Config) func(*http.Request, []byte) error {
	v4 := signer.NewSigner()
	return func(request *http.Request, body []byte) error {
		credentials, err := settings.Credentials.Retrieve(request.Context())
		if err != nil {
			return fmt.Errorf("get AWS credentials: %w", err)
		}
		sum := sha256.Sum256(body)
		return v4.SignHTTP(request.Context(), credentials, request, hex.EncodeToString(sum[:]), "bedrock", settings.Region, time.Now())
	}
}
