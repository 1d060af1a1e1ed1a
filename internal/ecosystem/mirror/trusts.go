package mirror

// Trusts reports whether the host's credentials may fetch a package. A handler
// asks before it gets one by any way other than Get.
func (m *Mirror) Trusts(pkg string) bool { return m.trusts(pkg) }
