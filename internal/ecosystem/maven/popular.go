package maven

const popular = `
ch.qos.logback:logback-classic com.fasterxml.jackson.core:jackson-core com.fasterxml.jackson.core:jackson-databind
com.google.code.gson:gson com.google.guava:guava com.squareup.okhttp3:okhttp commons-codec:commons-codec commons-io:commons-io
junit:junit org.apache.commons:commons-lang3 org.apache.httpcomponents:httpclient org.apache.logging.log4j:log4j-core
org.assertj:assertj-core org.json:json org.junit.jupiter:junit-jupiter org.mockito:mockito-core org.postgresql:postgresql
org.projectlombok:lombok org.slf4j:slf4j-api org.springframework.boot:spring-boot-starter-web org.springframework:spring-core
org.yaml:snakeyaml
`
