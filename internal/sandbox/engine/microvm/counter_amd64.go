package microvm

func counter() uint64
