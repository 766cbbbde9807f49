.PHONY: build test lint interop interop-slow compat kgo-suite rig bench

build:
	CGO_ENABLED=0 go build -o weaver ./cmd/weaver

test:
	go test ./...

lint:
	golangci-lint run ./...

# Needs a JDK, Maven and kcat. Pick tests with: make interop RUN=TestName
interop:
	go test -tags interop -count=1 -parallel 2 -timeout 40m -run '$(RUN)' ./interop/...

# The long runs and the timing ratios too. Give them a quiet machine.
interop-slow:
	go test -tags interop,slow -count=1 -timeout 150m -v -run '$(RUN)' ./interop/...

# Other people's clients, and Kafka 3 beside Kafka 4. Also needs Python and Node.js.
# Pick a row with: make compat RUN=sarama
compat:
	go test -C interop -tags interop,compat -count=1 -parallel 4 -timeout 60m -run '^TestCompatibility$$/$(RUN)'

# franz-go's own integration tests, directly and through weaver. Pick some with: make kgo-suite RUN=ETL
kgo-suite:
	go test -C interop -tags interop,slow -count=1 -timeout 60m -v -run '^TestKgoSuite$$' -kgo '$(RUN)'

rig:
	go run ./internal/kafkarig/rig .rig

bench:
	go run ./bench
