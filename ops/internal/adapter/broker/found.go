package broker

import "errors"

// Found turns the error of reading one object into whether it exists.
func Found(err error) (bool, error) {
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Gone turns the error of reading one object into whether it is known to be absent.
func Gone(err error) (bool, error) {
	exists, err := Found(err)
	return !exists && err == nil, err
}
