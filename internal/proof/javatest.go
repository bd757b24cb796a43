package proof

type javaTests struct{}

func (*javaTests) read(string, recorder) {}
