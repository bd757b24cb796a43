module example.com/greeter

go 1.21

require (
	golang.org/x/text v0.3.7
	gopkg.in/yaml.v2 v2.2.2
)
