package maven

import (
	"regexp"

	"cordon/internal/ecosystem"
)

const onBuild = "when the project is built, or opened in an editor"

// otherRepository matches where a script of Gradle's names one that the mirror stands in for.
var otherRepository = regexp.MustCompile(`\b(?:(?:maven|ivy)\s*[({]|(?:google|jcenter)\(\))`)

var triggers = []ecosystem.Trigger{
	{Files: "mvnw mvnw.cmd gradlew gradlew.bat maven-wrapper.jar gradle-wrapper.jar .mvn/extensions.xml", When: onBuild, Usual: true},
	{Files: ".mvn/jvm.config .mvn/maven.config gradle.properties", When: onBuild, Lines: `-javaagent|-agent(?:path|lib)|-XX:On\w*Error|maven\.ext\.class\.path`},
	{
		Files: "maven-wrapper.properties gradle-wrapper.properties", When: onBuild, Format: ecosystem.INI, Keys: "distributionurl wrapperurl",
		Except: `^https\\?://[\w.]+\.(?:apache|gradle|maven)\.org/(?:distributions|maven2/org/apache/maven)/(?:\w[\w.-]*/)*[\w.-]+$`,
	},
	{Files: "pom.xml", When: onBuild, Lines: `<executable>|<exec\s`},
	{Files: "*.gradle *.gradle.kts", When: onBuild + ", and may name a repository whose own packages cordon does not see", Lines: otherRepository.String() + `|^(?:url|setUrl)\b.*https?:`},
	{Files: "*.gradle *.gradle.kts", When: onBuild, Lines: `\.execute\(\)|\bProcessBuilder\b|getRuntime\(\)|\bexec\s*\{|apply\W+from\W+https?:`},
}
