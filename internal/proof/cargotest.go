package proof

type cargoTests struct{}

func (*cargoTests) read(string, recorder) {}
