"""From a public function to a backend or an adapter."""
