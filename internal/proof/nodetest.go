package proof

type nodeTests struct{}

func (*nodeTests) read(string, recorder) {}
