# Run it with: publisher run -s release examples/release.yaml
- id: build
  subject: Build version 2.0
- id: test
  subject: Run the tests against the build
  depends_on: [build]
- id: notes
  subject: Write the release notes
  depends_on: [build]
- id: ship
  subject: Publish the release
  depends_on: [test, notes]
