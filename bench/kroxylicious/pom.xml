<?xml version="1.0" encoding="UTF-8"?>
<!-- Never built: it only lists the jars that the benchmark runs Kroxylicious from. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>weaver</groupId>
  <artifactId>bench-kroxylicious</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>io.kroxylicious</groupId>
      <artifactId>kroxylicious-runtime</artifactId>
      <version>0.12.0</version>
    </dependency>
  </dependencies>
</project>
