package settings

// Key is one setting, by its name in the file.
type Key = Option[Settings]

// Keys lists every setting that is a flag too, which services and jobs are not.
var Keys = OptionsOf[Settings](nil)
