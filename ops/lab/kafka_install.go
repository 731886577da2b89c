package lab

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

const kafkaVersion = "4.1.2"

const (
	oldestJava       = 17
	copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
	kafkaPOM         = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>warren</groupId><artifactId>lab-kafka</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>` + kafkaVersion + `</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
`
)

// installKafka fetches Kafka's jars with Maven into CacheDir, unless they are
// there already. It returns a Java that can run them, and their class path.
func installKafka(ctx context.Context, progress Progress) (java, classPath string, err error) {
	if java, err = findJava(ctx, progress); err != nil {
		return "", "", err
	}
	dir, err := cached(ctx, "kafka-"+kafkaVersion, "libs", func(dir string) error {
		if err := fetchKafka(ctx, progress, dir); err != nil {
			return fmt.Errorf("fetch Kafka %s with Maven: %w", kafkaVersion, err)
		}
		return nil
	})
	return java, filepath.Join(dir, "libs", "*"), err
}

func fetchKafka(ctx context.Context, progress Progress, dir string) error {
	env := os.Environ()
	maven, err := exec.LookPath("mvn")
	if err != nil {
		prefix, err := Install(ctx, progress, "maven", "openjdk=17")
		if err != nil {
			return err
		}
		maven, env = filepath.Join(prefix, "bin", "mvn"), append(env, "JAVA_HOME="+filepath.Join(prefix, "lib", "jvm"))
	}
	pom, partial := filepath.Join(dir, "pom.xml"), filepath.Join(dir, "libs.partial")
	if err := cmp.Or(os.Mkdir(dir, 0o755), os.WriteFile(pom, []byte(kafkaPOM), 0o644)); err != nil {
		return err
	}
	progress.Say("Fetching Kafka %s with Maven (first use only)", kafkaVersion)
	cmd := exec.CommandContext(ctx, maven, "--batch-mode", "--quiet", copyDependencies,
		"-DincludeScope=runtime", "-DoutputDirectory="+partial)
	cmd.Dir, cmd.Env = dir, env
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, lastLines(string(out), 10))
	}
	return os.Rename(partial, filepath.Join(dir, "libs"))
}

var javaVersion = regexp.MustCompile(`version "(\d+)`)

// findJava prefers the Java on PATH, if it is new enough.
func findJava(ctx context.Context, progress Progress) (string, error) {
	if java, err := exec.LookPath("java"); err == nil {
		out, _ := exec.CommandContext(ctx, java, "-version").CombinedOutput()
		if match := javaVersion.FindSubmatch(out); match != nil {
			if major, _ := strconv.Atoi(string(match[1])); major >= oldestJava {
				return java, nil
			}
		}
	}
	prefix, err := Install(ctx, progress, "maven", "openjdk=17")
	return filepath.Join(prefix, "lib", "jvm", "bin", "java"), err
}
