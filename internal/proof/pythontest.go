package proof

type pythonTests struct{}

func (*pythonTests) read(string, recorder) {}
