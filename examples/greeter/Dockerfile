FROM golang:1.22-alpine AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -o /greeter .

FROM scratch
COPY --from=build /greeter /greeter
ENTRYPOINT ["/greeter"]
